"""Linear algebra from matrix products alone, which no GPU has to stop for."""

from collections.abc import Callable

import torch
from torch import Tensor

Linear = Callable[[Tensor], Tensor]


def conjugate_gradients(product: Linear, target: Tensor, steps: int) -> Tensor:
    """For each row, the v with product(v) = target, starting from 0.

    >>> scales = torch.tensor([1.0, 4.0])
    >>> conjugate_gradients(lambda v: v * scales, torch.ones(1, 2), steps=2)
    tensor([[1.0000, 0.2500]])
    """

    def dot(u: Tensor, v: Tensor) -> Tensor:
        return (u * v).sum(-1, keepdim=True)

    v, residual, direction = torch.zeros_like(target), target, target
    size = dot(residual, residual)
    floor = size * torch.finfo(size.dtype).eps ** 1.5
    for _ in range(steps):
        pushed = product(direction)
        active = size > floor  # solved rows would go on to divide noise
        step = (size / dot(direction, pushed)).where(active, 0)
        v = v + step * direction
        residual = residual - step * pushed
        size, before = dot(residual, residual), size
        direction = residual + (size / before).where(active, 0) * direction
    return v


def matrix_sign(M: Tensor, steps: int, rough: bool = False) -> Tensor:
    """UV', where M = USV', by Newton–Schulz steps.

    Each step multiplies a small singular value by 1.5, until it reaches 1.
    `rough` steps multiply it by 3.4, and leave it within a third of 1.

    >>> matrix_sign(torch.tensor([[5.0, 0], [0, -0.1]]), steps=16).diag()
    tensor([ 1., -1.])
    """
    if M.shape[-2] > M.shape[-1]:  # so that XX' is the smaller product
        return matrix_sign(M.mT, steps, rough).mT
    X = M / (M.norm(dim=(-2, -1), keepdim=True) + 1e-12)  # it can underflow
    X = X.reshape(-1, *M.shape[-2:])
    for _ in range(steps):
        G = X @ X.mT
        if rough:
            G = G.baddbmm(G, G, beta=-4.775, alpha=2.0315)
            X = X.baddbmm(G, X, beta=3.4445)
        else:
            X = X.baddbmm(G, X, beta=1.5, alpha=-0.5)
    return X.view_as(M)
