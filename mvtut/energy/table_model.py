"""A gated MRF between a table's own units and whitened coordinates."""

import math

import torch
from sklearn.model_selection import KFold
from torch import Tensor, nn

from mvtut.energy.gated import GatedEnergy
from mvtut.energy.hmc import HMC, Energy
from mvtut.energy.whitening import Whitening
from mvtut.errors import InputError


def choose_ridge(x: Tensor) -> float:
    """The variance to add to standardised x for the best held-out Gaussian.

    Training adds noise of that variance. It gives the data a density when
    columns are collinear, or outnumber the rows.
    """
    x = x[:: 1 + len(x) // 20_000]
    ridges = torch.logspace(-6, 1, 22, dtype=x.dtype)
    cost = torch.zeros_like(ridges)
    for train, held in KFold(3).split(x):
        covariance = torch.atleast_2d(x[train].T.cov(correction=0))
        # A column whose variance is one outlier, or one rare flag, loses it
        # in some folds. That must not buy noise for all the other columns.
        spread = covariance.diagonal()
        covariance = covariance + ((1 - spread) * (spread < 0.3)).diag()
        variances, axes = torch.linalg.eigh(covariance)
        squares = ((x[held] - x[train].mean(0)) @ axes).square().mean(0)
        total = variances.clamp(min=0) + ridges[:, None]
        cost += (squares / total + total.log()).sum(1)
    return ridges[cost.argmin()].item()


class Coordinates(nn.Module):
    """Drops constant columns, then standardises and whitens the others."""

    varying: Tensor
    centre: Tensor
    scale: Tensor

    def __init__(self, columns: int, width: int) -> None:
        super().__init__()
        self.register_buffer("varying", torch.arange(width))
        self.register_buffer("centre", torch.zeros(columns).double())
        self.register_buffer("scale", torch.ones(width).double())
        self.whitening = Whitening(width, width)

    def standardise(self, x: Tensor) -> Tensor:
        return (x - self.centre)[:, self.varying] / self.scale

    def forward(self, x: Tensor) -> Tensor:
        return self.whitening(self.standardise(x))

    def inverse(self, y: Tensor) -> Tensor:
        x = self.centre.repeat(len(y), 1)
        x[:, self.varying] += self.whitening.inverse(y.double()) * self.scale
        return x

    def log_jacobian(self) -> float:
        return self.whitening.log_jacobian() - self.scale.log().sum().item()


def fit_coordinates(x: Tensor) -> tuple[Coordinates, Tensor]:
    """Coordinates that whiten x, and the noise to add in them."""
    # Differences in the last digits are rounding, not variation.
    span = x.amax(0) - x.amin(0)
    varying = (span > 1e-13 * x.abs().amax(0)).nonzero()[:, 0]
    if not len(varying):
        raise InputError("Every column is constant: nothing to learn.")
    coordinates = Coordinates(x.shape[1], len(varying))
    coordinates.varying = varying
    coordinates.centre = x[0] + (x - x[0]).mean(0)  # exact where constant
    unit = span[varying]  # so that squaring cannot overflow
    coordinates.scale = (x[:, varying] / unit).std(0) * unit
    standard = coordinates.standardise(x)
    ridge = choose_ridge(standard)
    whitening = coordinates.whitening.fit(standard, ridge)
    return coordinates, math.sqrt(ridge) * whitening.analysis.norm(dim=0)


class TableModel(Energy):
    """A gated MRF on the leading components, and a Gaussian on the rest."""

    chains: Tensor
    log_z: Tensor

    def __init__(
        self, coordinates: Coordinates, field: GatedEnergy, chains: int
    ) -> None:
        super().__init__()
        self.coordinates, self.field, self.hmc = coordinates, field, HMC()
        self.register_buffer(
            "chains", torch.zeros(chains, field.inputs).float()
        )
        self.register_buffer("log_z", torch.zeros((), dtype=torch.float64))

    def free_energy(self, y: Tensor) -> Tensor:
        """-log p(y) itself, for whitened y."""
        lead, rest = y.tensor_split([self.field.inputs], -1)
        gaussian = (rest.square() + math.log(math.tau)).sum(-1) / 2
        return self.field.free_energy(lead) + self.log_z + gaussian

    def features(self, y: Tensor) -> Tensor:
        return self.field.features(y[:, : self.field.inputs])

    def gradient(self, y: Tensor) -> Tensor:
        lead, rest = y.tensor_split([self.field.inputs], -1)
        return torch.cat([self.field.gradient(lead), rest], -1)
