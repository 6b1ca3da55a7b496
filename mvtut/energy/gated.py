"""Gated Markov random fields: one energy, whose two parts are switches.

    E(x, h) = ½ x'Ax - a'x + covariance part (x) + mean part (Ax)

A is diagonal. With A = I and a = 0 this is the energy of Ranzato and Hinton's
slides, with biases on the hidden units. Learning A lets the model be wider
than its whitened data while all gates are off, which heavy tails need. The
mean part reads Ax, so that Wh is a shift in the data's own units.
"""

from collections.abc import Iterator, Mapping

import torch
from torch import Tensor, nn
from torch.distributions import Distribution, MultivariateNormal

from mvtut.energy.filters import DenseFilters
from mvtut.energy.hmc import Energy
from mvtut.energy.parts import CovariancePart, MeanPart
from mvtut.energy.pooling import make_pooling
from mvtut.energy.units import BinaryUnits, GammaUnits
from mvtut.errors import InputError, require_choice

Part = CovariancePart | MeanPart
Hidden = Mapping[str, Tensor]  # under "covariance" and "mean", where present

# Each kind's gates, and whether it has mean units.
KINDS = {
    "grbm": (None, True),
    "crbm": ("binary", False),
    "pot": ("gamma", False),
    "mcrbm": ("binary", True),
    "mcrbm-normalised": ("normalised", True),
    "mpot": ("gamma", True),
}

REACH = 4.0  # the largest singular value of W, in standard deviations


class GatedEnergy(Energy):
    """p(x) ∝ exp(-F(x)) for real x of shape (B, D). Either part may be None.

    >>> model = gated_energy("mcrbm", inputs=5, filters=6, means=3)
    >>> x = torch.randn(2, 5)
    >>> model.free_energy(x).shape, model.features(x).shape
    (torch.Size([2]), torch.Size([2, 9]))
    """

    def __init__(
        self,
        inputs: int,
        covariance: CovariancePart | None,
        mean: MeanPart | None,
    ) -> None:
        super().__init__()
        self.inputs = inputs
        self.bias = nn.Parameter(torch.zeros(inputs))  # a
        self.log_precision = nn.Parameter(torch.zeros(inputs))  # of A
        self.covariance, self.mean = covariance, mean

    def _parts(self, x: Tensor) -> Iterator[tuple[str, Part, Tensor]]:
        """Each part that is switched on, with its name and its input."""
        if self.covariance is not None:
            yield "covariance", self.covariance, x
        if self.mean is not None:
            yield "mean", self.mean, self.log_precision.exp() * x

    def _quadratic(self, x: Tensor) -> Tensor:
        return (x * (self.log_precision.exp() * x / 2 - self.bias)).sum(-1)

    def energy(self, x: Tensor, h: Hidden) -> Tensor:
        terms = (part.energy(y, h[name]) for name, part, y in self._parts(x))
        return sum(terms, self._quadratic(x))

    def free_energy(self, x: Tensor) -> Tensor:
        """F(x) = -log ∫ exp(-E(x, h)) dh, a sum where h is binary."""
        terms = (part.free_energy(y) for _, part, y in self._parts(x))
        return sum(terms, self._quadratic(x))

    @torch.no_grad()
    def gradient(self, x: Tensor) -> Tensor:
        """∇F in closed form."""
        A = self.log_precision.exp()
        Ax = A * x
        total = Ax - self.bias
        if self.covariance is not None:
            total += self.covariance.gradient(x)
        if self.mean is not None:
            total.addcmul_(A, self.mean.gradient(Ax))
        return total

    def hidden(self, x: Tensor) -> dict[str, Distribution]:
        """p(h | x), in which all units are independent."""
        return {name: part.given(y) for name, part, y in self._parts(x)}

    def features(self, x: Tensor) -> Tensor:
        """E[h | x]: the gates, then the mean units."""
        return torch.cat([part.mean(y) for _, part, y in self._parts(x)], -1)

    def split(self, features: Tensor) -> Hidden:
        """Back from one row of `features` to the two parts' units."""
        if self.mean is None or self.covariance is None:
            return {"mean" if self.mean else "covariance": features}
        gates = self.covariance.pooling.gates
        return {
            "covariance": features[..., :gates],
            "mean": features[..., gates:],
        }

    def pull(self, h: Hidden) -> Tensor:
        """a + AWh, the linear term of E given h."""
        if self.mean is None:
            return self.bias.clone()
        shift = self.mean.filters.transpose(h["mean"])
        return self.bias + self.log_precision.exp() * shift

    def visible(self, h: Hidden) -> MultivariateNormal:
        """p(x | h) = N(Λ⁻¹(a + AWh), Λ⁻¹), with Λ = A + C diag(Ph) C'."""
        precision, pull = self.log_precision.exp().diag(), self.pull(h)
        if self.covariance is not None:
            if self.covariance.normalised:
                raise InputError(
                    "With a normalised input, p(x | h) is not Gaussian. "
                    "Sample this model with HMC."
                )
            precision = precision + self.covariance.precision(h["covariance"])
        rows = pull.expand(*precision.shape[:-2] or pull.shape[:-1], -1)
        mean = torch.linalg.solve(precision, rows.unsqueeze(-2), left=False)
        return MultivariateNormal(
            mean.squeeze(-2), precision_matrix=precision, validate_args=False
        )

    @torch.no_grad()
    def gibbs(self, x: Tensor) -> Tensor:
        """One exact sweep, x → h → x. Gates cost a D×D solve for each row."""
        h = {name: p.sample() for name, p in self.hidden(x).items()}
        return self.visible(h).sample()

    def constrain(self) -> None:
        if self.covariance is not None:
            self.covariance.constrain()

    def confine(self) -> None:
        """Keep the mean units' shifts within reach of whitened data.

        Units that add up along one direction dig a well far from all data.
        No chain gets there to report it, and it can hold nearly all of Z.
        """
        if self.mean is not None:
            self.mean.filters.limit(REACH)


def gated_energy(
    kind: str,
    inputs: int,
    filters: int,
    means: int,
    pooling: str = "identity",
) -> GatedEnergy:
    """An untrained model of one of the `KINDS`, for whitened data.

    `filters` and `means` count the precision filters and the mean units of
    the kinds that have them.
    """
    require_choice("kind", kind, KINDS)
    gating, has_means = KINDS[kind]
    if inputs < 1 or (gating and filters < 1) or (has_means and means < 1):
        raise InputError(
            f"A {kind} cannot have {inputs} inputs, {filters} filters and "
            f"{means} mean units."
        )
    covariance = mean = None
    if gating:
        # Together, the filters start with a quarter of the data's precision.
        bank = DenseFilters(inputs, filters, 0.5 * (inputs / filters) ** 0.5)
        gates = (
            GammaUnits(filters, shape=1.0)
            if gating == "gamma"
            else BinaryUnits(filters, bias=2.0)
        )
        pool = make_pooling(pooling, filters)
        covariance = CovariancePart(bank, pool, gates, gating == "normalised")
    if has_means:
        mean = MeanPart(DenseFilters(inputs, means, length=0.7))
    model = GatedEnergy(inputs, covariance, mean)
    # The best Gaussian is a saddle that training may never leave. From a
    # start that is too narrow, the mean units have to spread the density.
    nn.init.constant_(model.log_precision, 1.0 if has_means else 0.0)
    return model
