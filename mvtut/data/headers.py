"""Whether a table has a header, and in which row."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mvtut.data.cells import GAPS, numbers_in
from mvtut.identifiers import called_id


def header_row(cells: pd.DataFrame, mark: str, known: Collection[str]) -> int:
    """Its number, or 0. Above a header, empty rows and a title are skipped.

    `known` holds names that columns are expected to have.
    """
    filled = cells.notna()
    filled = filled.loc[:, filled.any()]
    counts = filled.sum(axis=1)
    row = counts.gt(0).idxmax()
    if counts.max() > 1 and filled.iloc[:, 0][row] and counts[row] == 1:
        row = counts.gt(1).idxmax()
    if cells.loc[row].isin(known).any():
        return row
    block = cells[filled.columns].fillna("")
    return row if _is_header(block.loc[row], block.loc[row + 1 :], mark) else 0


def column_names(cells: pd.DataFrame, row: int) -> list[str]:
    """The first column in use may have the name "", as row counters do."""
    numbered = [f"column {n + 1}" for n in cells]
    if not row:
        return numbered
    numbered[cells.notna().any().argmax()] = ""
    return cells.loc[row].fillna(pd.Series(numbered)).tolist()


def _is_header(first: pd.Series, body: pd.DataFrame, mark: str) -> bool:
    """Whether a row differs in kind from those below it."""
    numbers, below = numbers_in(first, mark), numbers_in(body[:50], mark)
    words = np.isnan(numbers) & ~first.str.lower().isin(GAPS).to_numpy()
    named = [name for name in first if name]
    counted = len(first) > 1 and named == [str(n) for n in range(len(named))]
    if counted or any(map(called_id, named)):
        return True
    again = (body.to_numpy() == first.to_numpy()).any(0)
    if np.isfinite(below[:, words & ~again]).any():
        return True
    if words.sum() == len(named):  # a level would come again, and an id not
        levels = again | (body.nunique() < len(body)).to_numpy()
        return again.sum() <= levels.sum() / 2
    known = np.isfinite(numbers)
    return _is_axis(numbers[known], below[:, known])


def _is_axis(first: NDArray, below: NDArray) -> bool:
    """Whether numbers head their columns, as wavelengths or years do.

    They rise or fall throughout, where the rows below seldom do. And they
    are evenly spaced, or far from all that is below them.
    """
    if len(first) < 3 or len(below) < 10:
        return False
    steps = np.diff(np.vstack([first, below]))
    ordered = np.abs(np.sign(steps).sum(1)) == len(first) - 1
    even = np.ptp(steps, axis=1) < 1e-6 * np.abs(steps[:, 0])
    years = (np.abs(first - 2000) < 100).all()
    if even[0] and (len(first) >= 8 or years) and not even[1:].any():
        return True
    low, high = np.fmin.reduce(below), np.fmax.reduce(below)
    far = np.maximum(low - first, first - high) > 2 * (high - low)
    return bool(ordered[0] and ordered[1:].mean() < 0.5 < far.mean())
