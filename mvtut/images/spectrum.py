"""The stationary Gaussian model of images, which also whitens them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from mvtut.devices import CPU
from mvtut.energy.tiled import Shape

# Where the amplitude is tabulated, in cycles a pixel.
FREQUENCIES = np.geomspace(1 / 256, 0.71, 40)


def radius(shape: Shape, device: torch.device = CPU) -> Tensor:
    rows = torch.fft.fftfreq(shape[0], device=device)
    return rows[:, None].hypot(torch.fft.rfftfreq(shape[1], device=device))


def apply(x: Tensor, gains: Tensor) -> Tensor:
    """Multiply each Fourier component of images (..., h, w) by its gain."""
    return torch.fft.irfft2(torch.fft.rfft2(x) * gains, x.shape[-2:])


def mirrored(x: Tensor) -> Tensor:
    """Twice as high and wide, so that it wraps round without a jump."""
    x = torch.cat([x, x.flip(-1)], -1)
    return torch.cat([x, x.flip(-2)], -2)


class Spectrum:
    """Independent Fourier components, sized by their frequency alone."""

    def __init__(self, amplitudes: Tensor, mean: float) -> None:
        self.amplitudes, self.mean = amplitudes, mean
        self.on = lru_cache(8)(self._on)

    def __reduce__(self) -> tuple[Any, ...]:  # joblib cannot send the cache
        return type(self), (self.amplitudes, self.mean)

    def to(self, device: torch.device) -> Self:
        return type(self)(self.amplitudes.to(device), self.mean)

    @classmethod
    def fit(cls, images: Sequence[Tensor]) -> Self:
        mean = float(np.mean([image.mean() for image in images]))
        edges = np.sqrt(FREQUENCIES[1:] * FREQUENCIES[:-1])
        sums = np.zeros((2, len(FREQUENCIES)))
        for image in images:
            x = mirrored(image - mean)
            power = torch.fft.rfft2(x, norm="ortho").abs().square().flatten()
            bins = np.digitize(radius((len(x), x.shape[1])).flatten(), edges)
            for total, weights in zip(sums, (power, None), strict=True):
                total += np.bincount(bins, weights, len(FREQUENCIES))
        seen = sums[1] > 0
        power = np.interp(
            FREQUENCIES, FREQUENCIES[seen], sums[0, seen] / sums[1, seen]
        )
        return cls(torch.tensor(power).sqrt().float() + 1e-4, mean)

    def _on(self, shape: Shape) -> Tensor:
        """The amplitude of each component of an image of this shape."""
        places = radius(shape).clamp(min=1e-6).log()
        known = self.amplitudes.log().cpu()
        logs = np.interp(places, np.log(FREQUENCIES), known)
        return torch.tensor(logs).exp().float().to(self.amplitudes.device)

    def whiten(self, x: Tensor) -> Tensor:
        """Of images (..., h, w), whose edges need not meet."""
        h, w = x.shape[-2:]
        y = apply(mirrored(x - self.mean), 1 / self.on((2 * h, 2 * w)))
        return y[..., :h, :w]

    def colour(self, y: Tensor) -> Tensor:
        return self.mean + apply(y, self.on(tuple(y.shape[-2:])))
