"""Masks, in which True marks what is missing: named, random, or the user's."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from mvtut.errors import InputError, require_choice

SIDE = 48
# The slides name these seven, in this order. The rows and columns are ours.
BOXES = {
    "eyes": np.s_[10:22, 6:42],
    "mouth": np.s_[31:43, 12:36],
    "right": np.s_[:, 24:],
    "bottom": np.s_[24:, :],
    "top": np.s_[:24, :],
    "nose": np.s_[18:32, 17:31],
}
OCCLUSIONS = *BOXES, "random"
# Shapes that `training_mask` never draws.
UNSEEN = {
    "ring": lambda i, j: abs(np.hypot(i - 23.5, j - 23.5) - 14) < 4,
    "cross": lambda i, j: abs(abs(i - 23.5) - abs(j - 23.5)) < 4,
    "bars": lambda i, j: j % 8 < 4,
    "chequers": lambda i, j: (i // 8 + j // 8) % 2 == 0,
}


def occlusion(name: str, shape: tuple[int, int] = (SIDE, SIDE)) -> Tensor:
    """A named mask, stretched to `shape`. "random" hides 70 % of the pixels.

    >>> int(occlusion("nose").sum()), int(occlusion("top", (10, 10)).sum())
    (196, 50)
    """
    require_choice("mask", name, (*OCCLUSIONS, *UNSEEN))
    if name == "random":
        return torch.from_numpy(np.random.default_rng(0).random(shape) < 0.7)
    if name in UNSEEN:
        mask = UNSEEN[name](*np.indices((SIDE, SIDE)))
    else:
        mask = np.zeros((SIDE, SIDE), bool)
        mask[BOXES[name]] = True
    rows, columns = (((np.arange(n) + 0.5) * SIDE / n) for n in shape)
    return torch.from_numpy(mask[rows.astype(int)][:, columns.astype(int)])


def training_mask(rng: np.random.Generator) -> Tensor:
    """Scattered pixels, all beyond a line, or a box, each drawn at random."""
    kind = rng.random()
    i, j = np.indices((SIDE, SIDE)) - (SIDE - 1) / 2
    if kind < 0.15:
        mask = rng.random((SIDE, SIDE)) < rng.uniform(0.3, 0.9)
    elif kind < 0.47:
        angle = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.15)
        mask = i * np.cos(angle) + j * np.sin(angle) > rng.uniform(-2, 4)
    else:
        row, column = rng.normal(0, [8, 4]).clip(-20, 20)
        height, width = rng.uniform([4, 6], [10, 20])
        if rng.random() < 0.2:
            height, width = width, height
        mask = (abs(i - row) < height) & (abs(j - column) < width)
    return torch.from_numpy(mask)


def read_mask(mask: ArrayLike, shape: torch.Size) -> Tensor:
    """A user's mask for all items of `shape`, or one for each, checked."""
    array = np.asarray(mask.cpu() if isinstance(mask, Tensor) else mask)
    if array.shape not in (shape, shape[1:]):
        raise InputError(
            f"The mask has shape {array.shape}. It needs that of the data, "
            f"{tuple(shape)}, or of one item, {tuple(shape[1:])}."
        )
    if array.dtype != bool and not np.isin(array, (0, 1)).all():
        raise InputError("The mask may hold only True (missing) and False.")
    return torch.from_numpy(array.astype(bool)).expand(shape)


def read_images(
    images: ArrayLike, mask: ArrayLike | str | None
) -> tuple[Tensor, Tensor]:
    """A copy of grey images (n, h, w) with 0 under their mask, and the mask.

    Without a mask, the NaNs are missing.
    """
    if isinstance(images, Tensor):
        images = images.numpy(force=True)
    if isinstance(images, np.ma.MaskedArray):
        images = np.ma.filled(images.astype(float), np.nan)
    array = np.asarray(images)
    if (
        array.ndim > 2
        and array.shape[-1] in (3, 4)
        and min(array.shape[-3:-1]) > 8
    ):
        raise InputError(
            f"Shape {array.shape} looks like colour. Pass grey images as "
            "(n, height, width), or use `repair` on one colour picture."
        )
    if array.ndim != 3 or array.dtype.kind not in "fiub":
        raise InputError(
            "The images must be numbers of shape (n, height, width), not "
            f"{array.dtype} of shape {array.shape}. Pass one as image[None]."
        )
    dtype = np.float64 if array.dtype == np.float64 else np.float32
    x = torch.from_numpy(array.astype(dtype, order="C"))
    if isinstance(mask, str):
        mask = occlusion(mask, array.shape[1:])
    missing = x.isnan() if mask is None else read_mask(mask, x.shape)
    x.masked_fill_(missing, 0)
    # Resizing overshoots the range a little. NaN fails both comparisons.
    if x.numel() and not (x.min() >= -0.5 and x.max() <= 1.5):
        place = (~((x >= -0.5) & (x <= 1.5))).nonzero()[0].tolist()
        raise InputError(
            f"images{place} is {x[tuple(place)]:g} and not masked, but pixels "
            "run from 0 to 1. Divide bytes by 255."
        )
    return x, missing


def psnr(guess: ArrayLike, truth: ArrayLike, mask: ArrayLike) -> Tensor:
    """Each image's -10 log₁₀ mean squared error over its hidden pixels.

    >>> psnr(torch.full((1, 2, 2), 0.1), torch.zeros(1, 2, 2), torch.eye(2))
    tensor([20.])
    """
    x, y = (torch.as_tensor(images) for images in (guess, truth))
    if not (x.is_floating_point() and y.is_floating_point()):
        raise InputError("PSNR needs floats from 0 to 1. Divide bytes by 255.")
    errors = (x - y).square()
    hidden = torch.as_tensor(mask).expand_as(errors)
    mean = (errors * hidden).sum((1, 2)) / hidden.sum((1, 2))
    # No guess is counted as better than the rounding of a byte.
    return -10 * mean.clamp(min=1 / 255**2 / 12).log10()
