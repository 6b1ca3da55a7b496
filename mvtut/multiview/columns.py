"""Between a user's view, in its own units, and what the networks read.

A coded view is a float32 tensor near N(0, 1), with NaN where it is missing.
"""

import logging
import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from mvtut.errors import InputError
from mvtut.identifiers import is_id

LEVELS = 100  # of a categorical column; rarer ones count as missing
SAMPLE = 20_000  # rows that set the scales
TAIL = 3.0  # standard deviations, beyond which values are drawn in
log = logging.getLogger("mvtut")


def as_view(view: Any, name: str) -> pd.DataFrame | NDArray:
    """A DataFrame with text for column names, or an array of numbers."""
    if isinstance(view, Tensor):
        view = view.float() if view.dtype == torch.bfloat16 else view
        view = view.numpy(force=True)
    elif sparse.issparse(view):
        view = view.toarray()
    elif isinstance(view, np.ma.MaskedArray):
        view = np.ma.filled(view.astype(float), np.nan)
    if not isinstance(view, pd.DataFrame | pd.Series):
        view = np.asarray(view)
        if view.ndim and view.dtype.kind in "biuf":
            return view[:, None] if view.ndim == 1 else view
        if view.ndim not in (1, 2) or view.dtype.kind == "c":
            raise InputError(
                f"{name} must have a row of values for each item."
            )
    table = pd.DataFrame(view).infer_objects().rename(columns=str)
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()][0]
        raise InputError(f"{name} has two columns called '{twice}'.")
    return table


def _is_number(column: pd.Series) -> bool:
    return column.dtype.kind in "biufmM"


def _numbers(column: pd.Series, name: str) -> NDArray:
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, tz=column.dt.tz)
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    values = pd.to_numeric(column, errors="coerce")
    if (bad := values.isna() & column.notna()).any():
        raise InputError(
            f"{name}, row {bad.idxmax()}, column '{column.name}': "
            f"'{column[bad].iloc[0]}' is not a number."
        )
    return values.to_numpy(float, na_value=np.nan)


def _words(column: pd.Series) -> pd.Series:
    """As text, in which 2 and 2.0 are the same."""
    text = (
        column.astype("string")
        .str.strip()
        .str.replace(r"\.0$", "", regex=True)
    )
    return text.mask(text == "")


@dataclass
class Coder:
    """What was learnt about one view. All of it can be stored as JSON."""

    name: str
    shape: list[int]  # of one item of an array
    columns: list[str] | None = None  # of a table
    numeric: list[str] = field(default_factory=list)
    levels: dict[str, list[str]] = field(default_factory=dict)
    centre: list[float] = field(default_factory=list)
    scale: list[float] = field(default_factory=list)  # 0 where constant

    @classmethod
    def fit(cls, view: pd.DataFrame | NDArray, name: str) -> Self:
        self = cls(name, list(view.shape[1:]))
        if isinstance(view, pd.DataFrame):
            self.columns = list(view.columns)
            for label in self.columns:
                self._sort(label, view[label])
        x = self._values(view)
        some = x[:: 1 + len(x) // min(SAMPLE, 2**25 // (x.shape[1] + 1) + 50)]
        # An image's pixels share one scale, so that it stays an image.
        x = some.reshape(-1, 1)[::7] if self.image else some
        table = pd.DataFrame(x, dtype=float)
        # A few wild values must not set the scale, unless only they vary.
        low, high = table.quantile(
            [0.01, 0.99], interpolation="nearest"
        ).values
        calm = pd.DataFrame(np.where(low < high, x.clip(low, high), x))
        centre, scale = calm.mean().fillna(0), calm.std().fillna(0)
        self.centre = centre.tolist()
        self.scale = scale.where(scale > 1e-12 * centre.abs(), 0).tolist()
        if not any(self.scale) and not self.levels:
            raise InputError(f"{name} has no column that varies.")
        return self

    def _sort(self, label: str, column: pd.Series) -> None:
        """Take a column as numbers, as categories, or not at all."""
        if is_id(column):
            return
        categorical = isinstance(column.dtype, pd.CategoricalDtype)
        parsed = (
            None if categorical else pd.to_numeric(column, errors="coerce")
        )
        if _is_number(column) or (
            parsed is not None and 2 * parsed.count() > column.count()
        ):
            self.numeric.append(label)
            return
        counts = _words(column).value_counts()
        if len(counts) > 10 and counts.iloc[len(counts) // 2] == 1:
            log.warning(
                "%s: column '%s' is text that seldom repeats: not used.",
                self.name,
                label,
            )
        elif len(counts):
            self.levels[label] = sorted(counts.index[:LEVELS])

    @property
    def image(self) -> list[int] | None:
        """(channels, height, width), if the view looks like images."""
        shape = [1, *self.shape] if len(self.shape) == 2 else self.shape
        if len(shape) == 3 and shape[2] <= 4 < shape[0]:
            shape = [shape[2], *shape[:2]]
        return shape if len(shape) == 3 and min(shape[1:]) >= 12 else None

    @property
    def numbers(self) -> int:
        """How many of the coded entries, the first ones, are not one-hot."""
        return len(self.numeric) if self.columns else math.prod(self.shape)

    @property
    def blocks(self) -> list[int]:
        return [len(levels) for levels in self.levels.values()]

    def _values(self, view: pd.DataFrame | NDArray) -> NDArray:
        if self.columns:
            assert isinstance(view, pd.DataFrame)
            columns = [_numbers(view[c], self.name) for c in self.numeric]
            x = np.array(columns).reshape(len(columns), len(view)).T
        else:
            x = np.asarray(view).reshape(len(view), -1)
        if x.dtype.kind == "f" and np.isinf(x).any():
            row, column = np.argwhere(np.isinf(x))[0]
            place = f"'{self.numeric[column]}'" if self.columns else column
            raise InputError(
                f"{self.name}, row {row}, column {place} is infinite. Use NaN "
                "for a missing value."
            )
        return x.astype(float) if x.dtype == bool else x

    def _align(self, view: pd.DataFrame | NDArray) -> pd.DataFrame | NDArray:
        if self.columns and isinstance(view, pd.DataFrame):
            needed = [*self.numeric, *self.levels]
            if absent := [c for c in needed if c not in view.columns]:
                raise InputError(
                    f"{self.name} lacks the column '{absent[0]}'. Are the "
                    "views in the order that they had for fitting?"
                )
            return view
        if list(view.shape[1:]) != self.shape:
            raise InputError(
                f"{self.name} has items of shape {view.shape[1:]}, but they "
                f"had shape {tuple(self.shape)} for fitting."
            )
        if self.columns:
            return pd.DataFrame(view, columns=self.columns)
        if isinstance(view, pd.DataFrame):
            return np.array([_numbers(view[c], self.name) for c in view]).T
        return view

    def encode(self, view: pd.DataFrame | NDArray) -> Tensor:
        """(n, numbers + levels), flat even for images."""
        view = self._align(view)
        x, scale = self._values(view), np.array(self.scale)
        coded = torch.empty(len(x), self.numbers + sum(self.blocks))
        gain = np.divide(1, scale, out=np.zeros_like(scale), where=scale > 0)
        size = 1 + 2**22 // (1 + x.shape[1])
        for start in range(0, len(x), size):
            z = (x[start : start + size] - np.array(self.centre)) * gain
            z = TAIL * np.arcsinh(z / TAIL)
            coded[start : start + size, : self.numbers] = torch.from_numpy(z)
        parts = coded[:, self.numbers :].split(self.blocks or [0], 1)
        for (label, levels), part in zip(
            self.levels.items(), parts, strict=False
        ):
            words = _words(view[label])
            index = torch.tensor(pd.Index(levels).get_indexer(words))
            unseen = words[index.numpy() < 0].dropna()
            if len(unseen) and len(levels) < LEVELS:
                log.warning(
                    "%s: column '%s' has levels that fitting did not see, "
                    "such as '%s'. They count as missing.",
                    self.name,
                    label,
                    unseen.iloc[0],
                )
            part.copy_(index[:, None] == torch.arange(len(levels)))
            part[index < 0] = torch.nan
        return coded

    def decode(self, coded: Tensor) -> pd.DataFrame | NDArray:
        """Back to the user's units, with the likeliest level of a category."""
        z = TAIL * (coded[:, : self.numbers].double() / TAIL).sinh().numpy()
        x = z * self.scale + self.centre
        if not self.columns:
            return x.reshape(-1, *self.shape)
        table = pd.DataFrame(x, columns=self.numeric)
        parts = coded[:, self.numbers :].split(self.blocks or [0], 1)
        for (label, levels), part in zip(
            self.levels.items(), parts, strict=False
        ):
            table[label] = np.array(levels)[part.argmax(1).numpy()]
        return table.reindex(columns=self.columns)
