"""SVHN: house numbers from street photographs, 3×32×32."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.io import loadmat

from mvtut.data.house_numbers import render
from mvtut.data.images import ImageSet, Split, real_set
from mvtut.data.sources import SVHN, damaged, locate

SIZES = 73_257, 26_032


def load_svhn() -> ImageSet:
    paths = locate(SVHN)
    if paths is None:
        return stand_in()
    return real_set("SVHN", _read(paths[0]), _read(paths[1]), SIZES)


def stand_in() -> ImageSet:
    """Digits drawn from fonts, in colour, blurred, and with neighbours."""
    train, test = _split(*render(10_000, 0)), _split(*render(2_000, 1))
    name = f"stand-in for SVHN ({SVHN.stand_in})"
    return ImageSet(name, train, test, stand_in=True)


def _split(images: NDArray, labels: NDArray) -> Split:
    """From (n, 32, 32, 3), keeping the channels last in memory."""
    pixels = torch.from_numpy(images).contiguous().permute(0, 3, 1, 2)
    return Split(pixels, torch.from_numpy(labels.astype(np.int64)))


def _read(path: Path) -> Split:
    with path.open("rb") as file:
        try:
            content = loadmat(file, variable_names=("X", "y"))
        except Exception as error:  # SciPy has no one error for a bad file
            reason = f"it is cut short or garbled ({error})"
            raise damaged(SVHN, path, reason) from error
    if not {"X", "y"} <= content.keys():
        raise damaged(SVHN, path, "it lacks the array X or y")
    X, y = content["X"], content["y"].ravel()
    if X.shape != (32, 32, 3, len(y)) or X.dtype != np.uint8 or not len(y):
        raise damaged(
            SVHN,
            path,
            f"X is {X.dtype} of shape {X.shape}, where {len(y):,} labels "
            f"need uint8 of shape {(32, 32, 3, len(y))}",
        )
    if not np.isin(y, range(11)).all():
        raise damaged(SVHN, path, "it has labels outside 1 to 10")
    return _split(X.transpose(3, 0, 1, 2), y % 10)  # 10 is the digit 0
