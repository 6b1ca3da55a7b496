"""Fill in an image of any size, a window at a time."""

from collections.abc import Callable
from itertools import product

import torch
from torch import Tensor

from mvtut.energy.conditional import precision_operator
from mvtut.energy.gated import GatedEnergy
from mvtut.images.spectrum import Spectrum, apply
from mvtut.resizing import spread_inward
from mvtut.solvers import conjugate_gradients

CORE, MARGIN = 224, 16  # a window's margin is computed, and then dropped
Fill = Callable[[Tensor, Tensor], Tensor]  # of a first guess and its hole


def gaussian_fill(spectrum: Spectrum, x: Tensor, hole: Tensor) -> Tensor:
    """The stationary Gaussian's mean, from first guesses (B, h, w)."""
    gains, free = spectrum.on(tuple(x.shape[1:])).to(x) ** -2, hole.flatten(1)

    def precision_times(v: Tensor) -> Tensor:
        return free * apply(v.view_as(x), gains).flatten(1)

    force = -precision_times(x - spectrum.mean)
    return x + conjugate_gradients(precision_times, force, 16).view_as(x)


def gated_fill(
    field: GatedEnergy,
    spectrum: Spectrum,
    x: Tensor,
    hole: Tensor,
    rounds: int,
) -> Tensor:
    """Alternate the hidden units and the pixels, from guesses (B, h, w).

    Whitening is linear, so given the gates the pixels are Gaussian still.
    """
    gains, free = 1 / spectrum.on(tuple(x.shape[1:])), hole.flatten(1)

    def whiten(v: Tensor) -> Tensor:  # and its own transpose
        return apply(v.view_as(x), gains).flatten(1)

    def step(y: Tensor) -> Tensor:
        h = field.split(field.features(y))
        times = precision_operator(field, h)
        force = free * whiten(field.pull(h) - times(y))
        return conjugate_gradients(
            lambda v: free * whiten(times(whiten(v))), force, 8
        )

    for _ in range(rounds):
        x = x + step(whiten(x - spectrum.mean)).view_as(x)
    return x


def _reflected(start: int, length: int, size: int) -> Tensor:
    """Indices from `start` on, which bounce back at the image's edges."""
    index = torch.arange(start, start + length) % (2 * size)
    return index.minimum(2 * size - 1 - index)


@torch.no_grad()
def by_windows(fill: Fill, image: Tensor, hole: Tensor) -> Tensor:
    """Time and memory are linear in the pixels. Whole windows are skipped."""
    first = spread_inward(image[None], ~hole)[0]
    filled = first.clone()
    # Equal cores, no larger than they need to be, in multiples of 32 pixels.
    cores = [32 * -(-n // (32 * -(-n // CORE))) for n in image.shape]
    height, width = (core + 2 * MARGIN for core in cores)
    starts = (
        range(0, n, core) for n, core in zip(image.shape, cores, strict=True)
    )
    for top, left in product(*starts):
        core = slice(top, top + cores[0]), slice(left, left + cores[1])
        if hole[core].any():
            rows = _reflected(top - MARGIN, height, len(image))[:, None]
            columns = _reflected(left - MARGIN, width, image.shape[1])
            window = fill(
                first[rows, columns][None], hole[rows, columns][None]
            )
            h, w = filled[core].shape
            filled[core] = window[0, MARGIN : MARGIN + h, MARGIN : MARGIN + w]
    return filled
