"""The closed-form witness: log p(x_m | rest) / p(x_m) under one covariance.

With a few hundred rows it is hard for a network to beat, and it is quick
enough to cross-validate, which is how suspect training rows are first found.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mvtut.multiview.agreement import judgeable
from mvtut.solvers import conjugate_gradients

BUDGET = 600  # components, over all views
FREEDOM = 8.0  # of the Student's t


class Components(nn.Module):
    """A wide view's leading principal components. A narrow one passes."""

    axes: Tensor

    def __init__(self, width: int, most: int) -> None:
        super().__init__()
        self.size = min(width, most)
        self.register_buffer("axes", torch.zeros(width * (width > most), most))

    def fit(self, x: Tensor) -> None:
        if len(self.axes):
            x = x[:4000].nan_to_num()
            axes = torch.svd_lowrank(x, min(self.size, len(x)))[2]
            self.axes[:, : axes.shape[1]] = axes

    def forward(self, x: Tensor) -> Tensor:
        if not len(self.axes):
            return x
        absent = x.isnan().all(1, keepdim=True)
        return (x.nan_to_num() @ self.axes).masked_fill(absent, torch.nan)


class Correlation(nn.Module):
    """Two scores for each view: one from a Gaussian, and one from a t."""

    mean: Tensor
    covariance: Tensor

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        most = max(8, BUDGET // len(widths))
        self.components = nn.ModuleList(Components(w, most) for w in widths)
        self.sizes = [min(width, most) for width in widths]
        total = sum(self.sizes)
        self.register_buffer("mean", torch.zeros(total).double())
        self.register_buffer("covariance", torch.eye(total).double())

    def reduce(self, views: Sequence[Tensor]) -> Tensor:
        """All views' components, side by side."""
        pairs = zip(self.components, views, strict=True)
        return torch.cat([part(x) for part, x in pairs], 1).double()

    def fit(self, x: Tensor, trust: Tensor, ridge: float) -> None:
        """To reduced rows without NaN, each weighted by its `trust`."""
        weights = trust.double() / trust.sum()
        self.mean = weights @ x
        centred = x - self.mean
        covariance = centred.T @ (weights[:, None] * centred)
        self.covariance = covariance + ridge * torch.eye(len(covariance))

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        """(n, M, 2), from reduced rows and (M, n) booleans."""
        scores = x.new_zeros(len(x), len(present), 2)
        owner = torch.arange(len(present)).repeat_interleave(
            torch.tensor(self.sizes)
        )
        # Each row's views as the bits of one number, which is quick to sort.
        bits = 1 << torch.arange(len(present))
        patterns = (judgeable(present).T * bits).sum(1)
        for pattern in patterns.unique():
            if pattern:
                rows, kept = patterns == pattern, (pattern & bits[owner]) > 0
                scores[rows] = _log_ratios(
                    (x[rows] - self.mean)[:, kept],
                    self.covariance[kept][:, kept],
                    owner[kept] == torch.arange(len(present))[:, None],
                )
        return scores.float()


def _likeliest(x: Tensor, holes: Tensor, precision: Tensor) -> Tensor:
    """Centred rows, with the values in their holes that surprise least."""
    rows = holes.any(1)
    x, free = x.clone(), holes[rows]
    x[rows] += conjugate_gradients(
        lambda v: free * (v @ precision), -(free * (x[rows] @ precision)), 20
    )
    return x


def complete(x: Tensor) -> Tensor:
    """Reduced rows with their NaNs guessed, by turns with their covariance."""
    holes, mean = x.isnan(), x.nanmean(0).nan_to_num()
    x = (x - mean).nan_to_num()
    for ridge in (0.3, 0.1, 0.03, 0.01) if holes.any() else ():
        covariance = x.T @ x / len(x) + ridge * torch.eye(x.shape[1])
        x = _likeliest(x, holes, covariance.inverse())
    return x + mean


def _log_ratios(x: Tensor, covariance: Tensor, blocks: Tensor) -> Tensor:
    """log p(all) - log p(block) - log p(the rest), for each of `blocks`."""
    precision = torch.cholesky_inverse(torch.linalg.cholesky(covariance))
    x = _likeliest(x.nan_to_num(), x.isnan(), precision)
    pull = x @ precision
    whole = (x * pull).sum(1)
    ratios = x.new_zeros(len(x), len(blocks), 2)
    for m, block in enumerate(blocks):
        if not block.any():
            continue
        own, own_volume = _form(x[:, block], covariance[block][:, block])
        # Given the rest, the block's precision is its part of the whole one.
        given, given_volume = _form(pull[:, block], precision[block][:, block])
        ratios[:, m] = (own_volume + given_volume) / 2 + (
            _log_shapes(whole, len(block))
            - _log_shapes(own, int(block.sum()))
            - _log_shapes(whole - given, int((~block).sum()))
        )
    return ratios


def _form(x: Tensor, matrix: Tensor) -> tuple[Tensor, Tensor]:
    """x' matrix⁻¹ x for each row, and log det matrix."""
    factor = torch.linalg.cholesky(matrix)
    half = torch.linalg.solve_triangular(factor, x.T, upper=False)
    return half.square().sum(0), 2 * factor.diagonal().log().sum()


def _log_shapes(distance: Tensor, d: int) -> Tensor:
    """Both log-densities at a squared distance, but for the terms in 2π."""
    half = (FREEDOM + d) / 2
    constant = math.lgamma(half) - math.lgamma(FREEDOM / 2)
    constant -= d / 2 * math.log(FREEDOM / 2)
    student = constant - half * (distance / FREEDOM).log1p()
    return torch.stack([-distance / 2, student], -1)
