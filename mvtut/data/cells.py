"""From the text in a table's cells to numbers, as people write them."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mvtut.errors import InputError

EMPTY = ["", "na", "n/a", "#n/a", "nan", "null", "<na>"]
GAPS = [*EMPTY, "-", "--", "?", "."]  # among numbers; as text, "-" is a level
# A number with separators, a sign of money or a percent sign, and no date.
DRESSED = r"(?!\d+\.\d\d?\.\d+$)[-+$€£(]*\s?\d[\d\s,.']*\s?[%$€£)]?"
NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
THOUSANDS = r"-?[1-9]\d{0,2}[,.]\d{3}"
UNSURE = (
    "may be a fraction, or thousands. Give the whole file decimal points, "
    "and no other mark inside its numbers"
)


def stripped(cells: pd.DataFrame) -> pd.DataFrame:
    """As text with no space around it, and NaN where that leaves nothing."""
    # One block of objects is far quicker than thousands of typed columns.
    values = cells.to_numpy(object, na_value="")
    text = np.frompyfunc(lambda cell: str(cell).strip() or np.nan, 1, 1)(
        values
    )
    return pd.DataFrame(text, cells.index, cells.columns, dtype=object)


def numbers_in(cells: pd.DataFrame | pd.Series, mark: str) -> NDArray:
    """Floats of the same shape, with NaN where the text is no number."""
    flat = pd.Series(cells.to_numpy().ravel(), dtype=object)
    numbers = pd.to_numeric(flat, errors="coerce").astype(float)
    odd = flat[numbers.isna()].dropna().astype(str)  # most files have few
    odd = odd if mark == "," else odd.str.replace(",", ".")
    mended = pd.to_numeric(odd.str.replace("−", "-"), errors="coerce")
    return numbers.fillna(mended).to_numpy(float).reshape(cells.shape)


def ambiguous(cells: pd.Series, mark: str, commas: bool = False) -> pd.Series:
    """The numbers whose comma or point may as well separate thousands.

    `commas` says whether the file has decimal commas anywhere.
    """
    if mark == ",":
        return cells[:0]
    if commas and (points := cells.str.contains(r"\d\.\d", na=False)).any():
        return cells[points]
    own = cells[cells.str.contains(r"\d[,.]\d", na=False)]
    if not own.str.fullmatch(THOUSANDS).all():
        return own[:0]
    hundreds = cells.str.fullmatch(r"-?\d{3}", na=False).any()  # as 987 is
    return own if hundreds else own[own.str.contains(",") & (mark != ";")]


def parse_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Columns that are mostly numbers become numbers, or name a bad cell."""
    text, mark = table.select_dtypes(exclude=float), table.attrs["mark"]
    written, values = text.to_numpy(object), numbers_in(text, mark)
    finite = np.isfinite(values)
    wrong = ~finite & pd.notna(written)
    decimal = re.compile(r"-?\d+,\d+").fullmatch
    counted = finite & (finite.sum(0) > wrong.sum(0))  # and not among words
    commas = mark != "," and any(map(decimal, written[counted]))
    parsed = {}
    for label, numbers, hard in zip(text, values.T, wrong.any(0), strict=True):
        parsed[label] = numbers
        if not hard and mark == ",":
            continue
        cells = text[label]
        odd = cells[~np.isfinite(numbers)].dropna()
        odd = odd[~odd.str.lower().isin(GAPS)]
        dressed = odd.str.fullmatch(DRESSED).sum()
        if np.isfinite(numbers).sum() + 2 * dressed < len(odd):
            empty = cells.str.lower().isin(EMPTY)
            parsed[label] = cells.mask(empty).infer_objects()
            continue
        fault = "is not a plain number"
        if odd.empty:
            odd, fault = ambiguous(cells, mark, commas), UNSURE
        if len(odd):
            raise InputError(
                f"{table.attrs['name']}, row {odd.index[0]}, column "
                f"'{label}': '{odd.iloc[0]}' {fault}."
            )
    parts = table.select_dtypes(float), pd.DataFrame(parsed, table.index)
    return pd.concat(parts, axis=1)[table.columns]
