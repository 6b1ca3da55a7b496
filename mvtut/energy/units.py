"""Hidden units, and what is left of each when it is summed out.

Each kind gets an input t from x. It has an energy E(h; t), a free energy
F(t) = -log Σ_h exp(-E), and so a distribution exp(F - E). All are linear in
t, E = h·t + ..., which makes dF/dt the mean of h.
"""

import torch
from torch import Tensor, distributions, nn
from torch.distributions import Distribution
from torch.nn import functional as F

from mvtut.devices import widen


class BinaryUnits(nn.Module):
    """h is 0 or 1, with E = h (t - b): the mcRBM's gates."""

    def __init__(self, size: int, bias: float) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.full((size,), bias))

    def energy(self, h: Tensor, t: Tensor) -> Tensor:
        return (h * (t - self.bias)).sum(-1)

    def free_energy(self, t: Tensor) -> Tensor:
        return -F.softplus(self.bias - widen(t)).sum(-1)

    def mean(self, t: Tensor) -> Tensor:
        return (self.bias.to(t.dtype) - t).sigmoid_()

    def given(self, t: Tensor) -> Distribution:
        logits = self.bias - t
        return distributions.Bernoulli(logits=logits, validate_args=False)


class GammaUnits(nn.Module):
    """h > 0, with E = h (1 + t) - (γ - 1) log h + log Γ(γ): PoT's gates."""

    def __init__(self, size: int, shape: float) -> None:
        super().__init__()
        self.log_shape = nn.Parameter(torch.full((size,), shape).log())

    def energy(self, h: Tensor, t: Tensor) -> Tensor:
        γ = self.log_shape.exp()
        return (h * (1 + t) - (γ - 1) * h.log() + γ.lgamma()).sum(-1)

    def free_energy(self, t: Tensor) -> Tensor:
        return (self.log_shape.exp() * widen(t).log1p()).sum(-1)

    def mean(self, t: Tensor) -> Tensor:
        return self.log_shape.exp().to(t.dtype) / (1 + t)

    def given(self, t: Tensor) -> Distribution:
        γ = self.log_shape.exp()
        return distributions.Gamma(γ, 1 + t, validate_args=False)
