"""One Gaussian over all pixels: the baseline, and the deep model's base."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from mvtut.devices import send
from mvtut.energy.whitening import moments

RIDGE = 5e-4  # added to each variance; chosen on validation faces


class PixelGaussian:
    """N(μ, Σ), held as μ and the symmetric root R of its precision.

    y = (x - μ)R is white, and is still an image: each entry of y depends
    mostly on the pixels round it. So local filters make sense on y.
    """

    def __init__(self, mean: Tensor, root: Tensor) -> None:
        self.mean, self.root = mean, root

    @classmethod
    def fit(
        cls, collections: Sequence[Tensor], shares: Sequence[float]
    ) -> Self:
        """To sets of byte images (n, h, w), and their mirror images."""
        pixels = torch.arange(collections[0][0].numel())
        mirror = pixels.view(collections[0].shape[1:]).fliplr().flatten()
        mean, squares = torch.zeros(()), torch.zeros(())
        for images, share in zip(collections, shares, strict=True):
            centre, covariance = moments(images.flatten(1))
            mean = mean + share * centre / 255
            squares = (
                squares + share * covariance.addr(centre, centre) / 255**2
            )
        mean = (mean + mean[mirror]) / 2
        squares = (squares + squares[mirror][:, mirror]) / 2
        variances, axes = torch.linalg.eigh(squares - mean.outer(mean))
        root = (axes / (variances + RIDGE).sqrt()) @ axes.T
        return cls(mean.float(), root.float())

    def to(self, device: torch.device) -> Self:
        return type(self)(self.mean.to(device), self.root.to(device))

    @cached_property
    def precision(self) -> Tensor:
        return self.root @ self.root

    @cached_property
    def inverse_root(self) -> Tensor:
        return self.root.cpu().double().inverse().to(self.root)

    @cached_property
    def covariance(self) -> Tensor:
        return self.inverse_root @ self.inverse_root

    def whiten(self, x: Tensor) -> Tensor:
        return (x - self.mean) @ self.root

    def colour(self, y: Tensor) -> Tensor:
        return self.mean + y @ self.inverse_root

    def holes(self, masks: Tensor) -> Iterator[tuple["Hole", Tensor]]:
        """Each distinct mask that hides anything, and its rows."""
        rows = defaultdict(list)
        for row, mask in enumerate(masks.numpy()):
            if mask.any():
                rows[np.packbits(mask).tobytes()].append(row)
        for group in rows.values():
            yield Hole(self, masks[group[0]].flatten()), torch.tensor(group)


class Hole:
    """The Gaussian, given all pixels but the `missing` ones.

    The mask comes on the host: a GPU would have to stop to count its pixels.
    """

    def __init__(self, gaussian: PixelGaussian, missing: Tensor) -> None:
        self.gaussian, device = gaussian, gaussian.mean.device
        self.missing = send(missing, device)
        self.m, self.o = (  # the places of the missing, and of the observed
            send(kept.nonzero()[:, 0], device) for kept in (missing, ~missing)
        )
        self.known = len(self.o)

    @cached_property
    def _of_missing(self) -> Tensor:
        return _factor(self.gaussian.precision, self.m)

    @cached_property
    def _of_known(self) -> Tensor:
        return _factor(self.gaussian.covariance, self.o)

    def fill(self, x: Tensor) -> Tensor:
        """E[x | known pixels], by whichever of two formulas solves less."""
        g, m, o = self.gaussian, self.m, self.o
        d = (x - g.mean).masked_fill(self.missing, 0)
        if len(o) >= len(m):  # -Λ_mm⁻¹ Λ_mo d_o
            guess = -_solve(self._of_missing, (d @ g.precision)[:, m])
        else:  # Σ_mo Σ_oo⁻¹ d_o
            d[:, o] = _solve(self._of_known, d[:, o])
            guess = (d @ g.covariance)[:, m]
        return x.index_copy(1, m, g.mean[m] + guess)

    @cached_property
    def _basis(self) -> Tensor:
        """Orthonormal rows that span the ways in which y can still move."""
        rows = self.gaussian.root[self.m]
        return torch.linalg.solve_triangular(
            self._of_missing, rows, upper=False
        )

    def project(self, y: Tensor) -> Tensor:
        return y @ self._basis.T @ self._basis


def _factor(matrix: Tensor, index: Tensor) -> Tensor:
    block = matrix.index_select(0, index).gather(
        1, index.expand(len(index), -1)
    )
    # It is symmetric, and transposed it has LAPACK's own layout.
    return torch.linalg.cholesky_ex(block.mT, check_errors=block.is_cpu).L


def _solve(factor: Tensor, rows: Tensor) -> Tensor:
    half = torch.linalg.solve_triangular(factor, rows.T, upper=False)
    return torch.linalg.solve_triangular(factor.T, half, upper=True).T
