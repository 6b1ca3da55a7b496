"""A user's file as a table or an array: CSV, TSV, xlsx or .npy."""

import csv
import io
import zipfile
from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes
from numpy.typing import NDArray

from mvtut.errors import InputError
from mvtut.identifiers import ID_NAME

MAX_BYTES = 2**31
EMPTY = ["", "na", "n/a", "#n/a", "nan", "null", "<na>", "-", "--", "?", "."]
# A number with separators, a sign of money or a percent sign.
DRESSED = r"[-+$€£(]*\s?\d[\d\s,.']*\s?[%$€£)]?"


def read_table(path: Path) -> pd.DataFrame | NDArray:
    """A table's cells are text or NaN, and its index is the file's row number.

    Empty rows are kept, so that no later row moves up.
    """
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path} is over 2 GB. Use Python for data this large."
        )
    match path.suffix.lower():
        case ".npy":
            return _read_array(path)
        case ".xlsx" | ".xlsm":
            cells, comma = _read_workbook(path), False
        case ".xls" | ".ods" | ".parquet" | ".npz" | ".pkl" | ".json" | ".gz":
            raise InputError(f"Save {path} as CSV, TSV, xlsx or .npy.")
        case _:
            cells, comma = _read_text(path)
    cells = cells.fillna("").apply(lambda column: column.str.strip())
    filled = cells != ""
    if not filled.any(axis=None):
        raise InputError(f"{path} is empty.")
    cells = cells.loc[filled.any(axis=1).idxmax() :, filled.any()]
    table = _with_header(cells, comma, path)
    if not (table != "").any(axis=None):
        raise InputError(f"{path} has a header, and no rows.")
    table.attrs = {"name": str(path), "decimal_comma": comma}
    return table.mask(table == "")


def _read_array(path: Path) -> NDArray:
    try:
        # Mapped first, so that a header cannot claim more than is there.
        array = np.array(np.lib.format.open_memmap(path, "r"))
    except (EOFError, ValueError) as error:
        raise InputError(
            f"{path} is damaged, or holds Python objects, which are not "
            f"opened ({error})."
        ) from error
    if not array.ndim or array.dtype.kind not in "biufU":
        raise InputError(f"{path} must hold a row of numbers for each item.")
    return array


def _read_workbook(path: Path) -> pd.DataFrame:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(f.file_size for f in archive.infolist()) > MAX_BYTES:
                raise InputError("it unpacks to over 2 GB")
        sheets = pd.read_excel(
            path,
            None,
            header=None,
            dtype=str,
            na_filter=False,
            engine="openpyxl",
        )
    except (KeyError, ParseError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read as xlsx: {error}.") from error
    used = [name for name, sheet in sheets.items() if sheet.size]
    if len(used) != 1:
        raise InputError(
            f"{path} has {len(used)} sheets with data, {used}. It needs one."
        )
    return sheets[used[0]].rename(index=lambda row: row + 1)


def _read_text(path: Path) -> tuple[pd.DataFrame, bool]:
    """The cells, and whether a comma in them is a decimal point."""
    decoded = from_bytes(
        path.read_bytes(),
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        threshold=1,
    ).best()
    text = str(decoded or "").removeprefix("\ufeff")
    if decoded is None or "\0" in text:
        raise InputError(f"{path} is not text. Save it as CSV in UTF-8.")
    first = text.lstrip("\r\n").partition("\n")[0]
    # A tab or a semicolon comes before a comma, which may be a decimal point.
    bare = "".join(first.split('"')[::2])
    mark = next((mark for mark in "\t;,|" if mark in bare), ",")
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True
    )
    try:
        rows = dict(enumerate(reader, 1))
    except csv.Error as error:
        raise InputError(f"{path}, row {reader.line_num}: {error}.") from error
    head = next((row for row in rows.values() if any(row)), [])
    width = len(head) - (len(head) > 1 and not head[-1].strip())
    for number, row in rows.items():
        cut_short = len(row) < width and "".join(row).strip()
        if cut_short or "".join(row[len(head) :]).strip():
            raise InputError(
                f"{path}, row {number} has {len(row)} cells, and the first "
                f"has {len(head)}. Look for a stray {mark!r} or quote."
            )
    blank = [""] * len(head)
    cells = [(row + blank)[: len(head)] for row in rows.values()]
    return pd.DataFrame(cells, list(rows), dtype=str), mark != ","


def _numeric(cells: pd.Series, comma: bool) -> pd.Series:
    text = cells.str.replace(",", ".") if comma else cells
    return pd.to_numeric(text.str.replace("−", "-"), errors="coerce")


def _with_header(cells: pd.DataFrame, comma: bool, path: Path) -> pd.DataFrame:
    """The first row is a header unless it looks like those below it."""
    first, body = cells.iloc[0], cells.iloc[1:]
    words = _numeric(first, comma).isna() & ~first.str.lower().isin(EMPTY)
    above_numbers = any(
        _numeric(body[column][:50], comma).count()
        for column in cells.loc[:, words]
    )
    named = [name for name in first if name]
    counted = len(named) > 1 and named == [str(n) for n in range(len(named))]
    called_id = any(ID_NAME.fullmatch(name) for name in named)
    if not (
        above_numbers or counted or called_id or words.sum() == len(named)
    ):
        return cells.set_axis([f"column {n + 1}" for n in cells], axis=1)
    names = pd.Index(
        name or ("" if n == 0 else f"column {n + 1}")
        for n, name in first.items()
    )
    if names.has_duplicates:
        twice = names[names.duplicated()][0]
        raise InputError(f"{path} has two columns called '{twice}'.")
    return body.set_axis(names, axis=1)


def parse_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Columns that are mostly numbers become numbers, or name a bad cell."""
    parsed = {}
    for label, cells in table.items():
        numbers = _numeric(cells, table.attrs["decimal_comma"]).astype(float)
        odd = cells[~np.isfinite(numbers)].dropna()
        odd = odd[~odd.str.lower().isin(EMPTY)]
        if numbers.count() + 2 * odd.str.fullmatch(DRESSED).sum() < len(odd):
            parsed[label] = odd.reindex(cells.index)
        elif len(odd):
            raise InputError(
                f"{table.attrs['name']}, row {odd.index[0]}, column '{label}': "
                f"'{odd.iloc[0]}' is not a plain number."
            )
        else:
            parsed[label] = numbers
    return pd.DataFrame(parsed, table.index)
