"""BSDS500: photographs of natural scenes, and patches cut from them."""

import io
import tarfile
import zlib
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from torch import Tensor

from mvtut.data.sources import BSDS500, damaged, locate
from mvtut.errors import InputError

SIZES = {"train": 200, "val": 100}


@dataclass(frozen=True)
class Photographs:
    name: str
    train: list[Image.Image]
    test: list[Image.Image]
    stand_in: bool

    def __str__(self) -> str:
        return self.name

    def describe(self) -> dict[str, Any]:
        return vars(self) | {"train": len(self.train), "test": len(self.test)}

    def for_tuning(self) -> "Photographs":
        """The same set with the last fifth of `train` in place of `test`."""
        kept = len(self.train) * 4 // 5
        return replace(self, train=self.train[:kept], test=self.train[kept:])


def load_bsds500() -> Photographs:
    """Its `train` photographs, with its `val` ones held out for testing."""
    paths = locate(BSDS500)
    if paths is None:
        return stand_in()
    splits: dict[str, list[Image.Image]] = {split: [] for split in SIZES}
    for name, content in sorted(_jpegs(paths[0]).items()):
        try:
            image = Image.open(io.BytesIO(content)).convert("RGB")
        except OSError as error:
            reason = f"{name} is cut short or garbled"
            raise damaged(BSDS500, paths[0], reason) from error
        splits[name.parent.name].append(image)
    counts = {split: len(images) for split, images in splits.items()}
    if not all(counts.values()):
        reason = "it lacks BSDS500/data/images/train or val"
        raise damaged(BSDS500, paths[0], reason)
    part = f" ({sum(counts.values())} of 300 photographs)" * (counts != SIZES)
    return Photographs(f"BSDS500{part}", splits["train"], splits["val"], False)


def _jpegs(path: Path) -> dict[PurePath, bytes]:
    """From the unpacked folder, or straight from the archive."""

    def wanted(name: PurePath) -> bool:
        # Not the ._ companions that macOS adds to copied files.
        return any(name.match(f"images/{s}/[!.]*.jpg") for s in SIZES)

    if path.is_dir():
        return {p: p.read_bytes() for p in path.rglob("*") if wanted(p)}
    try:
        with tarfile.open(path) as archive:
            return {
                PurePath(member.name): file.read()
                for member in archive
                if wanted(PurePath(member.name))
                and (file := archive.extractfile(member))
            }
    except (EOFError, tarfile.TarError, zlib.error) as error:
        raise damaged(BSDS500, path, "it is cut short or garbled") from error


def stand_in() -> Photographs:
    def read(package: str, folder: str, names: str) -> list[Image.Image]:
        contents = (
            (files(package) / folder / n).read_bytes() for n in names.split()
        )
        return [Image.open(io.BytesIO(c)).convert("RGB") for c in contents]

    train = read("sklearn", "datasets/images", "china.jpg flower.jpg")
    train += read(
        "skimage",
        "data",
        "astronaut.png brick.png grass.png motorcycle_left.png rocket.jpg",
    )
    test = read("skimage", "data", "camera.png chelsea.png coffee.png")
    name = f"stand-in for BSDS500 ({BSDS500.stand_in})"
    return Photographs(name, train, test, stand_in=True)


def cut_patches(
    images: list[Image.Image], count: int, side: int, colour: bool, seed: int
) -> Tensor:
    """Patches (count, 3 or 1, side, side) in [0, 1], from all images alike.

    Each pixel is spread evenly over its grey level's width. Without that, a
    density could score without limit by spiking on flat patches.
    """
    if not 0 < side <= min(min(image.size) for image in images):
        raise InputError(f"Patches of side {side} do not fit the photographs.")
    rng = np.random.default_rng(seed)
    patches = np.empty((count, 3 if colour else 1, side, side), np.float32)
    sources = rng.permutation(count) % len(images)
    for index, image in enumerate(images):
        pixels = np.atleast_3d(
            np.asarray(image.convert("RGB" if colour else "L"))
        )
        windows = sliding_window_view(pixels, (side, side), axis=(0, 1))
        places = np.flatnonzero(sources == index)
        rows, columns = rng.integers(
            windows.shape[:2], size=(len(places), 2)
        ).T
        chosen = windows[rows, columns]
        patches[places] = (chosen + rng.random(chosen.shape, np.float32)) / 256
    return torch.from_numpy(patches)
