"""The slides' other models of whole images, and statistics to compare them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pywt
import torch
from numpy.typing import NDArray
from scipy.stats import kurtosis
from torch import Tensor, nn

from mvtut.energy.gated import GatedEnergy
from mvtut.energy.parts import CovariancePart
from mvtut.energy.pooling import Pooling
from mvtut.energy.tiled import ConvolutionFilters, Shape, share
from mvtut.energy.units import GammaUnits
from mvtut.images.spectrum import Spectrum, apply

BINS = np.linspace(-0.5, 0.5, 52)
# Each filter's side, their number, and their groups, on the two derivatives.
EXPERTS = {"pairwise": (1, 2, 2), "foe": (3, 8, 1)}


class DerivativeFilters(ConvolutionFilters):
    """Filters on the differences of neighbouring pixels.

    They take whitened images, where HMC mixes well, and colour them first.
    """

    gains: Tensor

    def __init__(self, shape: Shape, spectrum: Spectrum, kind: str) -> None:
        size, count, groups = EXPERTS[kind]
        super().__init__(shape, 2, size, count, 1.0, groups)
        self.inputs = math.prod(shape)
        # In units of a typical difference.
        self.register_buffer("gains", spectrum.on(shape) / 0.06, False)

    def forward(self, x: Tensor) -> Tensor:
        x = apply(x.view(-1, *self.shape).float(), self.gains)
        slopes = torch.stack([x.roll(1, axis) - x for axis in (1, 2)], 1)
        return super().forward(slopes)

    def transpose(self, y: Tensor) -> Tensor:
        down, across = (
            super().transpose(y).float().view(-1, 2, *self.shape).unbind(1)
        )
        x = down.roll(-1, 1) - down + across.roll(-1, 2) - across
        return apply(x, self.gains).flatten(1)


def field_of_experts(
    shape: Shape, spectrum: Spectrum, kind: str
) -> GatedEnergy:
    """Student's t on each response. "pairwise" has the differences alone."""
    filters, places = (
        DerivativeFilters(shape, spectrum, kind),
        math.prod(shape),
    )
    gates = GammaUnits(filters.outputs, shape=1.0)
    part = CovariancePart(filters, Pooling(filters.outputs), gates)
    field = GatedEnergy(places, part, None)
    # A faint fixed Gaussian, so that the mean brightness has a distribution.
    nn.init.constant_(field.log_precision, -3.0)
    for parameter in field.log_precision, field.bias:
        parameter.requires_grad_(False)
    for module, name in (
        (gates, "log_shape"),
        (field, "bias"),
        (field, "log_precision"),
    ):
        share(module, name, places)
    return field


def wavelet_samples(
    examples: NDArray, n: int, rng: np.random.Generator
) -> NDArray:
    """Each coefficient by itself, from its band of `examples` (m, h, w)."""
    options = {"wavelet": "sym4", "mode": "periodization"}
    depth = pywt.dwtn_max_level(examples.shape[1:], "sym4")
    coarse, *levels = pywt.wavedec2(examples, level=depth, **options)

    def draw(band: NDArray) -> NDArray:
        return rng.choice(band.ravel(), (n, *band.shape[1:]))

    drawn = [
        draw(coarse),
        *([draw(band) for band in level] for level in levels),
    ]
    return pywt.waverec2(drawn, **options)


def derivative_statistics(images: Sequence[Any]) -> dict[str, Any]:
    """Of the differences between neighbours. A Gaussian's kurtosis is 3."""
    steps = np.concatenate(
        [
            np.diff(np.asarray(x), axis=k).ravel()
            for x in images
            for k in (0, 1)
        ]
    )
    counts = np.histogram(steps.clip(BINS[0], BINS[-1]), BINS)[0] + 0.5
    return {
        "histogram": (counts / counts.sum()).tolist(),
        "deviation": float(steps.std()),
        "kurtosis": float(kurtosis(steps.astype(float), fisher=False)),
    }
