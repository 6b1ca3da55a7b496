"""Train each part of a `FaceModel`, on faces without labels."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from mvtut.devices import device_of, seeded
from mvtut.faces.gaussian import Hole, PixelGaussian
from mvtut.faces.refiner import Refiner
from mvtut.masks import OCCLUSIONS, occlusion, psnr, training_mask
from mvtut.muon import minimise
from mvtut.processes import portion

Draw = Callable[[int], Tensor]  # that many random faces, (n, 48, 48)

MASKS, FACES, BATCH = 16, 192, 32  # a mask's factorisation serves many faces


def drawer(
    collections: Sequence[Tensor],
    shares: Sequence[float],
    device: torch.device,
) -> Draw:
    """Faces from byte images (n, 48, 48), half of them mirrored."""
    faces = torch.cat(list(collections)).to(device)
    sizes = torch.tensor([len(x) for x in collections], device=device)
    starts, odds = sizes.cumsum(0) - sizes, torch.tensor(shares, device=device)

    def draw(n: int) -> Tensor:
        source = odds.multinomial(n, replacement=True)
        picks = torch.randint(2**40, (n,), device=device)
        x = faces[starts[source] + picks % sizes[source]] / 255
        return x.where(torch.rand(n, 1, 1, device=device) < 0.5, x.flip(-1))

    return draw


def vary(x: Tensor) -> Tensor:
    """Other tones for all faces, and a closer, shifted crop for a third."""
    n = len(x) // 3
    noise = 2 * torch.rand(n, 2, 3, device=x.device) - 1
    maps = 0.96 * torch.eye(2, 3, device=x.device) + 0.04 * noise
    grid = F.affine_grid(maps, [n, 1, *x.shape[1:]], align_corners=False)
    moved = F.grid_sample(x[:n, None], grid, "bicubic", "reflection", False)
    x = torch.cat([moved[:, 0].clamp(0, 1), x[n:]])
    return x ** (0.1 * torch.randn(len(x), 1, 1, device=x.device)).exp()


def fit_refiner(
    refiner: Refiner,
    gaussian: PixelGaussian,
    draw: Draw,
    steps: int,
    seed: int = 0,
    **loop: Any,
) -> float:
    """Maximise PSNR, under the slides' occlusions and random ones alike."""
    device = device_of(refiner)
    named = {
        name: Hole(gaussian, occlusion(name).flatten())
        for name in OCCLUSIONS
        if name != "random"  # its own pixels would be learnt by heart
    }

    @lru_cache(1)
    def block(index: int) -> list[Tensor]:
        """Shuffled examples that depend on `index` alone, for resuming."""
        rng, parts = np.random.default_rng([seed, index]), []
        with seeded(int(rng.integers(2**31)), device):
            for name in [*named] + [None] * (MASKS - len(named)):
                hole = named.get(name or "") or Hole(
                    gaussian, training_mask(rng).flatten()
                )
                x = vary(draw(FACES))
                filled = hole.fill(x.flatten(1)).view_as(x).clamp(0, 1)
                mask = hole.missing.view(x.shape[1:]).expand_as(x)
                parts.append((x, filled, mask))
            order = torch.randperm(MASKS * FACES, device=device)
        return [torch.cat(p)[order] for p in zip(*parts, strict=True)]

    def batch(step: int) -> list[Tensor]:
        index, start = divmod(step * BATCH, MASKS * FACES)
        return [portion(part[start : start + BATCH]) for part in block(index)]

    def loss(examples: list[Tensor]) -> Tensor:
        x, filled, mask = examples
        # Capped, or a few flat pictures would take all of the gradient.
        better = psnr(refiner(filled, mask, gaussian), x, mask).clamp(max=38)
        return (psnr(filled, x, mask).clamp(max=38) - better).mean()

    return minimise(refiner, batch, loss, steps, 3e-3, seed=seed, **loop)
