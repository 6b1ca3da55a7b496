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

    def _input(self, x: Tensor) -> tuple[Tensor, Tensor | None]:
        """u, and the radius that x was divided by."""
        if not self.normalised:
            return x, None
        # sqrt(½ + ‖x‖²/D), in few operations: HMC asks for it at each step.
        length = torch.linalg.vector_norm(x, dim=-1, keepdim=True)
        half = torch.full_like(length, 0.5)
        radius = half.addcmul_(length, length, value=1 / x.shape[-1]).sqrt_()
        return x / radius, radius

    def _strain(self, responses: Tensor) -> Tensor:
        """t = ½ P'f²: how badly each gate's constraint is broken."""
        return self.pooling((responses * responses).mul_(0.5))

    def strain(self, x: Tensor) -> Tensor:
        return self._strain(self.filters(self._input(x)[0]))

    def energy(self, x: Tensor, h: Tensor) -> Tensor:
        return self.gates.energy(h, self.strain(x))

    def free_energy(self, x: Tensor) -> Tensor:
        return self.gates.free_energy(self.strain(x))

    def mean(self, x: Tensor) -> Tensor:
        return self.gates.mean(self.strain(x))

    def gradient(self, x: Tensor) -> Tensor:
        """∇F = C (f ⊙ P E[h | x]) with f = C'u, then back through u."""
        u, radius = self._input(x)
        f = self.filters(u)  # (B, J)
        weights = self.pooling.transpose(self.gates.mean(self._strain(f)))
        slope = self.filters.transpose(f * weights)  # (B, D)
        if radius is None:
            return slope
        along = (u * slope).sum(-1, keepdim=True)
        return slope.addcmul(u, along, value=-1 / x.shape[-1]).div_(radius)

    def given(self, x: Tensor) -> Distribution:
        return self.gates.given(self.strain(x))

    def precision(self, h: Tensor) -> Tensor:
        """C diag(Ph) C', of shape (B, D, D)."""
        C = self.filters.matrix()
        return (C * self.pooling.transpose(h).unsqueeze(-2)) @ C.T

    def constrain(self) -> None:
        self.filters.equalise()
        self.pooling.constrain()
