"""A learnt correction to the Gaussian's fill-in. It is not in the slides."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mvtut.blocks import Block
from mvtut.devices import device_of, send
from mvtut.images.damage import random_damage
from mvtut.images.restoring import gaussian_fill
from mvtut.images.spectrum import Spectrum, apply, radius
from mvtut.muon import minimise
from mvtut.processes import portion
from mvtut.resizing import spread_inward

CROP, EDGE, BATCH = 64, 6, 8  # a crop's edge wraps round, and is not scored


class Refiner(nn.Module):
    """Like a gate, it reads each place in units of the contrast there."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(2, width, 6, 2, 2),
            *(Block(width) for _ in range(5)),
            nn.Conv2d(width, 4, 3, padding=1),
            nn.PixelShuffle(2),
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, x: Tensor, hole: Tensor, spectrum: Spectrum) -> Tensor:
        """Better images, from those (B, h, w) that the Gaussian filled."""
        shape = x.shape[1], x.shape[2]
        y = apply(x - spectrum.mean, 1 / spectrum.on(shape).to(x))
        frequencies = radius(shape, x.device)
        blur = (-2 * (3 * torch.pi * frequencies) ** 2).exp()  # of 3 pixels
        contrast = (apply(y.square(), blur).clamp(min=0) + 1e-3).sqrt()
        planes = torch.stack([y / contrast, 2.0 * hole - 1], -1)
        return (
            x + 0.05 * contrast * self.layers(planes.permute(0, 3, 1, 2))[:, 0]
        )


def fit_refiner(
    refiner: Refiner,
    spectrum: Spectrum,
    crops: Callable[[int, int], Tensor],
    steps: int,
    seed: int = 0,
    **loop: Any,
) -> float:
    """Minimise the log squared error. `crops(n, side)` gives random ones."""
    device = device_of(refiner)
    spectrum = spectrum.to(device)

    def batch(step: int) -> list[Tensor]:
        rng = np.random.default_rng([seed, step])
        holes = [random_damage(CROP, rng) for _ in range(BATCH)]
        hole = send(portion(torch.stack(holes)), device)
        x = crops(len(hole), CROP)
        filled = gaussian_fill(spectrum, spread_inward(x, ~hole), hole)
        return [x, filled, hole]

    def loss(examples: list[Tensor]) -> Tensor:
        x, filled, hole = examples
        inner = np.s_[:, EDGE:-EDGE, EDGE:-EDGE]

        def decibels(guess: Tensor) -> Tensor:
            squares = ((guess - x) * hole)[inner].square().sum((1, 2))
            return (
                10 * (squares / (hole[inner].sum((1, 2)) + 1) + 4e-4).log10()
            )

        return (
            decibels(refiner(filled, hole, spectrum)) - decibels(filled)
        ).mean()

    return minimise(refiner, batch, loss, steps, 3e-3, seed=seed, **loop)
