"""Grey 48×48 faces: LFW's people, and FER2013's or TFD's expressions."""

import io
import tarfile
import zipfile
import zlib
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path, PurePath

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from PIL import Image
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from mvtut.data.images import ImageSet, Split
from mvtut.data.sources import (
    FER2013,
    LFW,
    TFD,
    Source,
    damaged,
    locate,
    on_disk,
)
from mvtut.masks import SIDE

LFW_BOX = 69, 77, 181, 189  # left, top, right and bottom, of 250×250
EXPRESSIONS = (
    "anger",
    "disgust",
    "fear",
    "happiness",
    "sadness",
    "surprise",
    "neutral",
)


@dataclass(frozen=True)
class Faces(ImageSet):
    """A training face's label is -1 if it has none."""

    validation: Split

    def for_tuning(self) -> "Faces":
        return replace(self, test=self.validation)


def _faces(
    name: str, images: NDArray, labels: NDArray, parts: NDArray
) -> Faces:
    """`parts` is 0 for training, 1 for validation and 2 for testing."""
    both = Split(torch.tensor(images[:, None]), torch.tensor(labels).long())
    train, validation, test = (
        both[torch.from_numpy(parts == part)] for part in range(3)
    )
    return Faces(name, train, test, name.startswith("stand-in"), validation)


def _check(
    source: Source, path: Path, images: NDArray, *rows: NDArray
) -> None:
    if images.shape[1:] != (SIDE, SIDE) or images.dtype != np.uint8:
        raise damaged(source, path, "its faces are not 48×48 bytes")
    if any(row.shape != images.shape[:1] for row in rows):
        raise damaged(source, path, "it lacks a label for some faces")
    if not np.isin(range(3), rows[-1]).all():
        raise damaged(source, path, "it lacks training or held-out faces")


def _part(name: str, count: int, official: int) -> str:
    return name + f" ({count:,} of {official:,} faces)" * (count != official)


def load_lfw() -> Faces:
    """Labelled by person. Of each ten, one tests and one validates."""
    paths = locate(LFW)
    if paths is None:
        return stand_in()
    path = paths[0]
    try:
        if path.suffix == ".npz":
            with path.open("rb") as file, np.load(file) as stored:
                images, people = stored["images"], stored["subjects"]
        else:
            images, people = _crop_archive(path)
    except (
        EOFError,
        KeyError,
        OSError,
        ValueError,
        tarfile.TarError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise damaged(LFW, path, "it is cut short or garbled") from error
    parts = np.select([people % 10 == 0, people % 10 == 1], [2, 1])
    _check(LFW, path, images, people, parts)
    name = "LFW" if path.suffix == ".npz" else "funnelled LFW"
    return _faces(_part(name, len(images), 13_233), images, people, parts)


def _crop_archive(path: Path) -> tuple[NDArray, NDArray]:
    crops = {}
    with tarfile.open(path) as archive:
        for member in archive:
            name = PurePath(member.name)
            if name.match("[!.]*.jpg") and (f := archive.extractfile(member)):
                photo = Image.open(io.BytesIO(f.read())).convert("L")
                crops[name] = shrink(photo.crop(LFW_BOX))
    names = sorted(crops)
    people = np.unique([n.parent.name for n in names], return_inverse=True)[1]
    return np.stack([crops[name] for name in names]), people


def shrink(face: Image.Image) -> NDArray:
    return np.asarray(face.resize((SIDE, SIDE), Image.Resampling.LANCZOS))


def stand_in() -> Faces:
    """Enlarged from 25×25, and framed more tightly than the real set."""
    with (files("skimage") / "data/lfw_subset.npy").open("rb") as file:
        small = (255 * np.load(file)[:100]).round().astype(np.uint8)
    images = np.stack([shrink(Image.fromarray(face)) for face in small])
    parts = np.repeat([0, 1, 2], [60, 10, 30])
    name = f"stand-in for LFW ({LFW.stand_in})"
    return _faces(name, images, np.arange(100), parts)


def load_expressions() -> Faces | None:
    """TFD if it is on disk, else FER2013. Labels index EXPRESSIONS."""
    for source, read in (TFD, read_tfd), (FER2013, read_fer2013):
        for path in on_disk(source).values():
            return read(path)
    return None


def read_fer2013(path: Path) -> Faces:
    """Held-out faces that also occur among the training ones are left out."""
    usages = {"Training": 0, "PublicTest": 1, "PrivateTest": 2}
    try:
        # Kaggle's two copies differ in the headers' order and spacing.
        table = pd.read_csv(path, skipinitialspace=True)
        labels = table["emotion"].to_numpy(int)
        parts = table["Usage"].map(usages).to_numpy(float)
        images = np.loadtxt(table["pixels"], np.uint8, ndmin=2)
        images = images.reshape(len(table), SIDE, SIDE)
    except (KeyError, TypeError, ValueError) as error:
        reason = f"it needs an emotion, 2,304 pixels and a Usage ({error})"
        raise damaged(FER2013, path, reason) from error
    if np.isnan(parts).any() or not np.isin(labels, range(7)).all():
        raise damaged(FER2013, path, "it has an unknown emotion or Usage")
    seen = {face.tobytes() for face in images[parts == 0]}
    repeats = np.array([face.tobytes() in seen for face in images])
    parts = np.where(repeats & (parts > 0), -1, parts)
    _check(FER2013, path, images, labels, parts)
    return _faces(_part("FER2013", len(images), 35_887), images, labels, parts)


def read_tfd(path: Path) -> Faces:
    """The first of five folds. The unlabelled faces join the training ones."""
    try:
        stored = loadmat(path)
        images, labels = stored["images"], stored["labs_ex"].ravel()
        roles = stored["folds"][:, 0].astype(int)  # 0: unlabelled
    except (
        IndexError,
        KeyError,
        MatReadError,
        NotImplementedError,
        OSError,
        TypeError,
        ValueError,
        zlib.error,
    ) as error:
        reason = "it needs images, labs_ex and folds, in MATLAB's format 5"
        raise damaged(TFD, path, reason) from error
    labels, parts = (labels.astype(int) - 1).clip(-1), (roles - 1).clip(0)
    _check(TFD, path, images, labels, parts)
    parts[(labels < 0) & (parts > 0)] = -1
    return _faces("TFD", np.ascontiguousarray(images), labels, parts)
