"""Exact answers for a model of two inputs, by summing over a grid."""

import math

import torch
from torch import Tensor

from mvtut.energy.hmc import Energy


class Plane:
    """A square grid of `size`² points, from -`reach` to `reach`.

    >>> gaussian = Energy(lambda x: x.square().sum(-1) / 2)
    >>> round(Plane().log_partition(gaussian) - math.log(math.tau), 4)
    0.0
    """

    def __init__(self, reach: float = 6.0, size: int = 161) -> None:
        self.axis = torch.linspace(-reach, reach, size)
        self.points = torch.cartesian_prod(self.axis, self.axis)
        self.cell = (2 * reach / (size - 1)) ** 2

    @torch.no_grad()
    def log_partition(self, model: Energy) -> float:
        total = (-model.free_energy(self.points)).logsumexp(0).item()
        return total + math.log(self.cell)

    @torch.no_grad()
    def log_density(self, model: Energy, x: Tensor | None = None) -> Tensor:
        """At x, or else at every point of the grid."""
        x = self.points if x is None else x
        return -model.free_energy(x) - self.log_partition(model)
