"""Views paired by class, and corrupted by transition matrices.

Items are rows of indices into the views, so no image is ever copied.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from mvtut.errors import InputError

Rows = Tensor | NDArray | slice | int


def as_float(x: Tensor) -> Tensor:
    """Bytes become intensities in [0, 1]; other values keep their units."""
    return x / 255 if x.dtype == torch.uint8 else x.float()


@dataclass(frozen=True)
class Pairs:
    """N items of M views each: what they should show, and what they do."""

    views: tuple[Tensor, ...]
    classes: tuple[NDArray, ...]  # the class of each row of each view
    clean: Tensor  # (N, M) int32: rows that belong together
    shown: Tensor  # (N, M) int32: the same, but for the swapped ones

    def __len__(self) -> int:
        return len(self.clean)

    def __getitem__(self, rows: Rows) -> "Pairs":
        clean, shown = torch.atleast_2d(self.clean[rows], self.shown[rows])
        return replace(self, clean=clean, shown=shown)

    @property
    def labels(self) -> NDArray:
        """Each item's true class, of shape (N,)."""
        return self.classes[0][self.clean[:, 0].cpu().numpy()]

    @property
    def swapped(self) -> Tensor:
        """(N, M) booleans, True where a view shows another class."""
        return self.clean != self.shown

    def inputs(self) -> list[Tensor]:
        """The views as they are shown. Slice first: `pairs[rows].inputs()`."""
        return [
            as_float(view[self.shown[:, m]])
            for m, view in enumerate(self.views)
        ]

    def targets(self) -> list[Tensor]:
        """The views as they should have been."""
        return self.restored().inputs()

    def restored(self) -> "Pairs":
        """The same items with every swap undone."""
        return replace(self, shown=self.clean)

    def to(self, device: torch.device) -> "Pairs":
        views = tuple(view.to(device) for view in self.views)
        clean, shown = self.clean.to(device), self.shown.to(device)
        return Pairs(views, self.classes, clean, shown)

    def corrupt(
        self, matrices: Sequence[ArrayLike | None], seed: int = 0
    ) -> "Pairs":
        """Swap views at random, starting from the clean items.

        `matrices[m][i, j]` is the probability that view m of an item of
        class i shows class j. None leaves that view alone.
        """
        if len(matrices) != len(self.views):
            raise InputError(
                f"Got {len(matrices)} transition matrices for "
                f"{len(self.views)} views. Use None for a view left alone."
            )
        rng = np.random.default_rng([seed, 1])
        labels, shown = self.labels, self.clean.cpu().numpy().copy()
        count = int(self.classes[0].max()) + 1
        for m, matrix in enumerate(matrices):
            becomes = labels.copy()
            for i, row in enumerate(transition_table(matrix, count, m)):
                items = labels == i
                becomes[items] = rng.choice(
                    count, items.sum(), p=row / row.sum()
                )
            moved = becomes != labels
            shown[moved, m] = _draw(self.classes[m], becomes[moved], rng)
        return replace(self, shown=torch.from_numpy(shown).to(self.clean))


def pair_by_class(
    views: Sequence[ArrayLike | Tensor],
    labels: Sequence[ArrayLike | Tensor],
    per_class: int,
    seed: int = 0,
) -> Pairs:
    """`per_class` items of each class, in random order.

    Each item takes one row of that class from each view. The views may
    differ in length. `labels[m]` holds the classes 0, 1, ... of view m.

    >>> a, b = torch.rand(6, 5), torch.rand(4, 3)
    >>> pairs = pair_by_class([a, b], [[0, 1] * 3, [0, 0, 1, 1]], 50)
    >>> [tuple(x.shape) for x in pairs[:8].inputs()]
    [(8, 5), (8, 3)]
    """
    if not 0 < len(views) == len(labels):
        raise InputError(
            f"Got {len(views)} views and {len(labels)} arrays of labels."
        )
    if per_class < 1:
        raise InputError(f"per_class must be at least 1, not {per_class}.")
    tensors = tuple(
        x if x.dtype == torch.uint8 else x.float()  # MPS has no float64
        for x in map(torch.as_tensor, views)
    )
    classes = tuple(
        _classes(y, len(tensors[m]), m) for m, y in enumerate(labels)
    )
    count = max(int(y.max()) for y in classes) + 1
    for m, y in enumerate(classes):
        present = set(y.tolist())
        if len(present) < count:
            absent = next(c for c in range(count) if c not in present)
            raise InputError(
                f"View {m} has no row of class {absent}. Number the classes "
                "0, 1, 2, ..., with each one present in each view."
            )
    rng = np.random.default_rng([seed, 0])
    wanted = rng.permutation(np.arange(count).repeat(per_class))
    rows = torch.from_numpy(
        np.stack([_draw(y, wanted, rng) for y in classes], axis=1)
    )
    return Pairs(tensors, classes, rows, rows)


def swap_matrix(
    swaps: Iterable[tuple[int, int]], rate: float, classes: int = 10
) -> NDArray:
    """A transition matrix in which each two classes trade places at `rate`.

    >>> swap_matrix([(0, 1)], 0.25, classes=3).tolist()
    [[0.75, 0.25, 0.0], [0.25, 0.75, 0.0], [0.0, 0.0, 1.0]]
    """
    if not 0 <= rate <= 1:
        raise InputError(f"The swap rate must be from 0 to 1, not {rate}.")
    matrix = np.eye(classes)
    for i, j in swaps:
        if not (0 <= i < classes and 0 <= j < classes):
            raise InputError(
                f"Cannot swap {i} and {j}: classes run from 0 to "
                f"{classes - 1}."
            )
        for source, target in (i, j), (j, i):
            matrix[source, source] -= rate
            matrix[source, target] += rate
    if (matrix < 0).any():
        raise InputError(
            f"Class {matrix.diagonal().argmin()} is in too many swaps for a "
            f"rate of {rate}."
        )
    return matrix


def _draw(
    classes: NDArray, wanted: NDArray, rng: np.random.Generator
) -> NDArray:
    """A row of each wanted class, using all rows about equally often."""
    rows = np.empty(len(wanted), np.int32)
    for c in np.unique(wanted):
        places = np.flatnonzero(wanted == c)
        pool = rng.permutation(np.flatnonzero(classes == c))
        rows[places] = rng.permutation(np.resize(pool, len(places)))
    return rows


def _classes(labels: ArrayLike | Tensor, rows: int, m: int) -> NDArray:
    y = np.asarray(labels.cpu() if isinstance(labels, Tensor) else labels)
    if y.shape != (rows,) or not rows:
        raise InputError(
            f"View {m} has {rows} rows, and labels of shape {y.shape}. It "
            "needs rows, and one label for each."
        )
    if y.dtype.kind not in "biuf" or not ((y >= 0) & (y == y // 1)).all():
        raise InputError(f"The labels of view {m} must be 0, 1, 2, ...")
    return y.astype(np.int64)


def transition_table(matrix: ArrayLike | None, count: int, m: int) -> NDArray:
    """View m's matrix over `count` classes, checked. None is the identity."""
    if matrix is None:
        return np.eye(count)
    name = f"transition matrix of view {m}"
    try:
        table = np.asarray(matrix, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {name} is not a table of numbers.") from error
    if table.shape != (count, count):
        raise InputError(
            f"The {name} has shape {table.shape}, but {count} classes need "
            f"{(count, count)}."
        )
    for i, row in enumerate(table):
        if not (row >= 0).all():
            raise InputError(
                f"The row for class {i} in the {name} holds a negative or "
                "missing probability."
            )
        if abs(row.sum() - 1) > 1.1e-3:  # thirds typed as 0.333 pass
            raise InputError(
                f"The row for class {i} in the {name} sums to "
                f"{row.sum():g}, but each row must sum to 1."
            )
    return table
