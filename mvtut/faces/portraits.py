"""Fill in a face of any size and colour, with a model of grey 48×48 ones."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from mvtut.masks import SIDE
from mvtut.resizing import resize, spread_inward

FRAMING = (
    "The face model expects one upright face that fills a roughly square "
    "picture, from mid-forehead to chin, with the eyes a third of the way "
    "down. It works at 48×48, so a larger picture's fill is soft."
)
LUMA = 0.299, 0.587, 0.114


def fill_portrait(
    inpaint: Callable[[Tensor, Tensor], NDArray],
    picture: NDArray,
    mask: NDArray,
) -> NDArray:
    """(h, w, 1 or 3) in [0, 1], with new values where `mask` (h, w) is True.

    The model guesses the brightness, and colour spreads in from the rim.
    """
    known = torch.from_numpy(~mask)
    x = (
        torch.from_numpy(np.array(picture, np.float32))
        .permute(2, 0, 1)
        .where(known, 0)
    )
    luma = torch.tensor(LUMA if len(x) == 3 else [1.0])
    grey = torch.tensordot(luma, x, 1)[None]

    def small(planes: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(planes, SIDE)

    # A model pixel counts as known if enough of those under it are.
    share = small(known[None].float())
    face = small(grey) / share.clamp(min=1e-6)
    face = torch.from_numpy(inpaint(face, share < 0.15))
    guess = F.interpolate(face[None], mask.shape, mode="bicubic")[0]
    # Scattered pixels are better guessed from their own neighbours.
    seen = resize((share >= 0.15).float(), mask.shape)
    if min(mask.shape) > SIDE:
        guess += seen * spread_inward((grey - guess) * known, known)
    tint = spread_inward((x - grey) / (grey + 0.1), known)
    filled = (guess + tint * (guess + 0.1)).clamp(0, 1)
    return np.asarray(x.where(known, filled).permute(1, 2, 0))
