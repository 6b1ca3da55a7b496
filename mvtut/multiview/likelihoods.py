"""Likelihoods p(x | z): how a decoder's output scores a view.

Each maps `output` (S, B, ...) and `x` (B, ...) to log p of shape (S, B).
"""

import math

from torch import Tensor, nn
from torch.nn import functional as F

from mvtut.errors import InputError


def _total(terms: Tensor) -> Tensor:
    """Sum over a view's own axes, whatever their layout in memory."""
    return terms.sum(tuple(range(2, terms.ndim))) if terms.ndim > 2 else terms


class Likelihood(nn.Module):
    """`weight` multiplies this view's log-likelihood in the objective."""

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        if not 0 <= weight < math.inf:
            raise InputError(f"A view's weight must be >= 0, not {weight}.")
        self.weight = weight

    def mean(self, output: Tensor) -> Tensor:
        return output

    def extra_repr(self) -> str:
        return f"weight={self.weight}"


class _LocationScale(Likelihood):
    def __init__(self, scale: float = 1.0, weight: float = 1.0) -> None:
        super().__init__(weight)
        if not 0 < scale < math.inf:
            raise InputError(f"A likelihood's scale must be > 0, not {scale}.")
        self.scale = scale

    def extra_repr(self) -> str:
        return f"scale={self.scale}, {super().extra_repr()}"


class Gaussian(_LocationScale):
    """log p = -(x - output)² / 2σ² - log(σ √2π), summed over entries."""

    def forward(self, output: Tensor, x: Tensor) -> Tensor:
        constant = x[0].numel() * math.log(self.scale * math.sqrt(math.tau))
        return -_total((output - x).square()) / (2 * self.scale**2) - constant


class Laplace(_LocationScale):
    """log p = -abs(x - output) / σ - log 2σ, summed over entries."""

    def forward(self, output: Tensor, x: Tensor) -> Tensor:
        constant = x[0].numel() * math.log(2 * self.scale)
        return -_total((output - x).abs()) / self.scale - constant


class Bernoulli(Likelihood):
    """log p = x · output - log(1 + exp(output)), where `output` is logits.

    For grey levels between 0 and 1 this is a cross-entropy, not a density.
    """

    def forward(self, output: Tensor, x: Tensor) -> Tensor:
        return _total(x * output - F.softplus(output))

    def mean(self, output: Tensor) -> Tensor:
        return output.sigmoid()
