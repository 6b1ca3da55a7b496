"""How well a model of whole images fills in, and what its energy prefers."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from scipy.stats import entropy
from skimage.restoration import inpaint_biharmonic
from torch import Tensor

from mvtut.images.damage import DAMAGE
from mvtut.images.model import ImageModel
from mvtut.images.rivals import derivative_statistics
from mvtut.masks import psnr

SIDE = 128


def grey(photographs: Sequence[Image.Image]) -> list[Tensor]:
    return [
        torch.tensor(np.asarray(p.convert("L"))) / 255 for p in photographs
    ]


def centres(images: Sequence[Tensor], side: int) -> Tensor:
    """The middle of each: (n, side, side)."""
    corners = ([(n - side) // 2 for n in x.shape] for x in images)
    pairs = zip(images, corners, strict=True)
    return torch.stack([x[i : i + side, j : j + side] for x, (i, j) in pairs])


def squares(images: Sequence[Tensor]) -> Tensor:
    """All the 128×128 squares that fit side by side in each."""
    tiles = (x.unfold(0, SIDE, SIDE).unfold(1, SIDE, SIDE) for x in images)
    return torch.cat([x.flatten(0, 1) for x in tiles])


def biharmonic(images: Tensor, masks: Tensor) -> NDArray:
    pairs = zip(images.numpy(), masks.numpy(), strict=True)
    return np.stack([inpaint_biharmonic(x, mask) for x, mask in pairs])


def inpainting(
    model: ImageModel, images: Tensor
) -> dict[str, dict[str, float]]:
    """The mean PSNR over hidden pixels, for each method and kind of damage."""
    fills: dict[str, Any] = {
        "biharmonic": biharmonic,
        "depth0": partial(model.inpaint, depth=0),
        "depth1": partial(model.inpaint, depth=1),
        "refined": model.inpaint,
    }
    rng, shape = np.random.default_rng(0), (images.shape[1], images.shape[2])
    scores: dict[str, dict[str, float]] = {name: {} for name in fills}
    for kind, damage in DAMAGE.items():
        masks = torch.stack([damage(shape, rng) for _ in images])
        for name, fill in fills.items():
            guess = fill(images * ~masks, masks)
            scores[name][kind] = psnr(guess, images, masks).mean().item()
    return scores


def derivatives(
    photographs: Sequence[Tensor], samples: Mapping[str, Tensor]
) -> dict[str, Any]:
    """Each model's differences of neighbours, beside the photographs'."""
    statistics = {
        name: derivative_statistics(list(images))
        for name, images in {"photographs": photographs, **samples}.items()
    }
    truth = statistics["photographs"]["histogram"]
    for row in statistics.values():
        row["divergence"] = float(entropy(truth, row["histogram"]))
    return statistics


def spoilt(images: Tensor) -> dict[str, Tensor]:
    generator = torch.Generator().manual_seed(0)
    noise = torch.randn(images.shape, generator=generator)
    order = torch.randperm(images[0].numel(), generator=generator)
    return {
        "noisy": (images + 0.02 * noise).clamp(0, 1),
        "shuffled": images.flatten(1)[:, order].view_as(images),
        "upside down": images.flip(1),
        "mirrored": images.flip(2),  # a control: scenes have no handedness
    }


def energies(
    model: ImageModel, images: Tensor
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """How often each kind of spoiling raises the energy, and two averages.

    They are of the fifths of the images that most mind being turned over,
    and that most prefer it.
    """
    natural = model.energy(images)
    rises = {k: model.energy(x) - natural for k, x in spoilt(images).items()}
    order = torch.from_numpy(rises["upside down"].argsort())
    count = max(1, len(images) // 5)
    scores = {
        name: {
            "share": float((rise > 0).mean()),
            "rise": float(np.median(rise)),
        }
        for name, rise in rises.items()
    }
    return scores, {
        "upright": images[order[-count:]].mean(0, keepdim=True),
        "inverted": images[order[:count]].mean(0, keepdim=True),
    }
