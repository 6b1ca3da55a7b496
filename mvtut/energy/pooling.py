"""Pooling P: which filters each gate listens to."""

import math

import torch
from torch import Tensor, nn

from mvtut.errors import require_choice

POOLINGS = "identity", "topographic", "learnt"


class Pooling(nn.Module):
    """P = I, at no cost: each of `size` gates has one filter to itself."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.gates = size

    def forward(self, squares: Tensor) -> Tensor:
        """P'f², from (B, filters) to (B, gates)."""
        return squares

    def transpose(self, gates: Tensor) -> Tensor:
        """Ph, from (B, gates) to (B, filters)."""
        return gates

    def constrain(self) -> None:
        """Bring a learnt P back to P ≥ 0, with columns that sum to 1."""


class MatrixPooling(Pooling):
    """Any P of shape (filters, gates), fixed or learnt."""

    def __init__(self, P: Tensor, learnt: bool = False) -> None:
        super().__init__(P.shape[1])
        self.P = nn.Parameter(P, requires_grad=learnt)

    def forward(self, squares: Tensor) -> Tensor:
        return squares @ self.P

    def transpose(self, gates: Tensor) -> Tensor:
        return gates @ self.P.T

    @torch.no_grad()
    def constrain(self) -> None:
        if self.P.requires_grad:
            # The floor keeps an emptied column from dividing by 0.
            self.P.clamp_(min=1e-12).div_(self.P.sum(0))


def grid_shape(size: int) -> tuple[int, int]:
    """The squarest grid of `size` cells.

    >>> grid_shape(64), grid_shape(12)
    ((8, 8), (3, 4))
    """
    rows = max(r for r in range(1, math.isqrt(size) + 1) if size % r == 0)
    return rows, size // rows


def topographic(size: int) -> Tensor:
    """Filters on a grid that wraps round; a gate pools a 3×3 block of it."""
    cells = torch.eye(size).view(*grid_shape(size), size)
    for axis in 0, 1:
        cells = cells.roll(1, axis) + cells + cells.roll(-1, axis)
    return cells.reshape(size, size) / 9


def make_pooling(name: str, size: int) -> Pooling:
    require_choice("pooling", name, POOLINGS)
    if name == "topographic":
        return MatrixPooling(topographic(size))
    if name == "learnt":
        return MatrixPooling(torch.eye(size), learnt=True)
    return Pooling(size)
