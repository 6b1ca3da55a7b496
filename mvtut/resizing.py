"""Resizing, and the smooth fill-in that it gives."""

from torch import Tensor
from torch.nn import functional as F


def resize(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Of (planes, h, w). Weights are never negative, so masks stay masks."""
    return F.interpolate(x[None], shape, mode="bilinear", antialias=True)[0]


def spread_inward(x: Tensor, known: Tensor) -> Tensor:
    """Each unknown pixel of (planes, h, w) gets a mean of those nearby.

    `known` has the shape of x, or of one plane.
    """
    shape = tuple(x.shape[1:])
    if max(shape) == 1:
        return x
    half = tuple((n + 1) // 2 for n in shape)
    weight = resize(known.view(-1, *shape).float(), half)
    coarse = resize(x.where(known, 0), half) / weight.clamp(min=1e-6)
    return x.where(known, resize(spread_inward(coarse, weight > 1e-3), shape))
