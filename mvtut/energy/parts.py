"""The two parts of a gated MRF's energy: one for means, one for covariances.

Shapes are written with B items, D inputs and J filters.
"""

import torch
from torch import Tensor, nn
from torch.distributions import Bernoulli, Distribution
from torch.nn import functional as F

from mvtut.devices import widen
from mvtut.energy.filters import FilterBank
from mvtut.energy.pooling import Pooling
from mvtut.energy.units import BinaryUnits, GammaUnits


class MeanPart(nn.Module):
    """E = -h'(c + W'x), with binary h. A unit that is on pulls x its way."""

    def __init__(self, filters: FilterBank, bias: float = -2.0) -> None:
        super().__init__()
        self.filters = filters
        self.bias = nn.Parameter(torch.full((filters.outputs,), bias))

    def logits(self, x: Tensor) -> Tensor:
        responses = self.filters(x)
        return responses.add_(self.bias.to(responses.dtype))

    def energy(self, x: Tensor, h: Tensor) -> Tensor:
        return -(h * self.logits(x)).sum(-1)

    def free_energy(self, x: Tensor) -> Tensor:
        return -F.softplus(widen(self.logits(x))).sum(-1)

    def mean(self, x: Tensor) -> Tensor:
        return self.logits(x).sigmoid_()

    def gradient(self, x: Tensor) -> Tensor:
        """∇F = -W E[h | x]."""
        return self.filters.transpose(self.mean(x)).neg_()

    def given(self, x: Tensor) -> Distribution:
        return Bernoulli(logits=self.logits(x), validate_args=False)


class CovariancePart(nn.Module):
    """E = ½ Σ_j (Ph)_j (C'u)_j² + the gates' own terms.

    A gate that is on penalises its filters' responses. In the slides u is
    x. With `normalised`, u = x / sqrt(‖x‖²/D + ½), so that a gate answers to
    a pattern whatever its contrast.
    """

    def __init__(
        self,
        filters: FilterBank,
        pooling: Pooling,
        gates: BinaryUnits | GammaUnits,
        normalised: bool = False,
    ) -> None:
        super().__init__()
        self.filters, self.pooling, self.gates = filters, pooling, gates
        self.normalised = normalised

    def _radius(self, x: Tensor) -> Tensor:
        return (x.square().mean(-1, keepdim=True) + 0.5).sqrt()

    def _input(self, x: Tensor) -> Tensor:
        return x / self._radius(x) if self.normalised else x

    def _strain(self, responses: Tensor) -> Tensor:
        """t = ½ P'f²: how badly each gate's constraint is broken."""
        return self.pooling((responses * responses).mul_(0.5))

    def strain(self, x: Tensor) -> Tensor:
        return self._strain(self.filters(self._input(x)))

    def energy(self, x: Tensor, h: Tensor) -> Tensor:
        return self.gates.energy(h, self.strain(x))

    def free_energy(self, x: Tensor) -> Tensor:
        return self.gates.free_energy(self.strain(x))

    def mean(self, x: Tensor) -> Tensor:
        return self.gates.mean(self.strain(x))

    def gradient(self, x: Tensor) -> Tensor:
        """∇F = C (f ⊙ P E[h | x]) with f = C'u, then back through u."""
        u = self._input(x)
        f = self.filters(u)  # (B, J)
        weights = self.pooling.transpose(self.gates.mean(self._strain(f)))
        slope = self.filters.transpose(f * weights)  # (B, D)
        if self.normalised:
            along = (u * slope).mean(-1, keepdim=True)
            return (slope - u * along) / self._radius(x)
        return slope

    def given(self, x: Tensor) -> Distribution:
        return self.gates.given(self.strain(x))

    def precision(self, h: Tensor) -> Tensor:
        """C diag(Ph) C', of shape (B, D, D)."""
        C = self.filters.matrix()
        return (C * self.pooling.transpose(h).unsqueeze(-2)) @ C.T

    def constrain(self) -> None:
        self.filters.equalise()
        self.pooling.constrain()
