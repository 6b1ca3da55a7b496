"""A user's file as a table or an array: CSV, TSV, xlsx or .npy."""

import csv
import io
import re
import zipfile
from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit
from numpy.typing import NDArray

from mvtut.errors import InputError
from mvtut.identifiers import called_id

MAX_BYTES = 2**31
ENCODINGS = ["utf-8", "cp1252"]  # and any that a byte order mark names
EMPTY = ["", "na", "n/a", "#n/a", "nan", "null", "<na>"]
GAPS = [*EMPTY, "-", "--", "?", "."]  # among numbers; as text, "-" is a level
# A number with separators, a sign of money or a percent sign, and no date.
DRESSED = r"(?!\d+\.\d+\.\d{4}$)[-+$€£(]*\s?\d[\d\s,.']*\s?[%$€£)]?"
THOUSANDS = r"-?[1-9]\d{0,2},\d{3}"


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
            cells, mark = _read_workbook(path), ","
        case ".xls" | ".ods" | ".parquet" | ".npz" | ".pkl" | ".json" | ".gz":
            raise InputError(f"Save {path} as CSV, TSV, xlsx or .npy.")
        case _:
            cells, mark = _read_text(path)
    # One block of objects is far quicker than thousands of typed columns.
    text = np.frompyfunc(str.strip, 1, 1)(cells.to_numpy())
    filled = pd.DataFrame(text.astype(bool), cells.index)
    if not filled.any(axis=None):
        raise InputError(f"{path} is empty.")
    cells = pd.DataFrame(text, cells.index, dtype=object)
    body = _with_header(cells, filled, mark, path)
    kept = body.to_numpy().astype(bool)
    if not kept.any():
        raise InputError(f"{path} has a header, and no rows.")
    text = np.where(kept, body.to_numpy(), np.nan)
    table = pd.DataFrame(text, body.index, body.columns, dtype=object)
    table.attrs = {"name": str(path), "mark": mark}
    return table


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
    return sheets[used[0]].fillna("").rename(index=lambda row: row + 1)


def _read_text(path: Path) -> tuple[pd.DataFrame, str]:
    """The cells, and the mark that separates them."""
    decoded = UnicodeDammit(path.read_bytes(), user_encodings=ENCODINGS)
    text = decoded.unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path} is not text. Save it as CSV in UTF-8.")
    mark = _separator(text)
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True
    )
    try:
        rows = list(reader)
    except csv.Error as error:
        raise InputError(f"{path}, row {reader.line_num}: {error}.") from error
    used = [n for n, row in enumerate(rows) if "".join(row).strip()]
    widths = Counter(len(rows[n]) for n in reversed(used))
    width = max(
        widths,
        key=lambda w: (widths[w], -abs(w - len(rows[used[0]]))),
        default=1,
    )
    first = next((n for n in used if len(rows[n]) >= min(2, width - 1)), 0)
    if len(used) > 2 and len(rows[first]) == width - 1 and '"' in text[:1]:
        rows[first].insert(0, "")  # R gives its row names no heading
    for n in used:
        short = (
            len(rows[n]) < width
            and n >= first
            and len(rows[n]) + (n > used[0]) > 1
        )
        if short or "".join(rows[n][width:]).strip():
            raise InputError(
                f"{path}, row {n + 1} has {len(rows[n])} cells, and most have "
                f"{width}. Look for a stray or missing {mark!r} or quote."
            )
    for row in rows:
        row[width:] = [""] * (width - len(row))
    return pd.DataFrame(rows, range(1, len(rows) + 1), dtype=object), mark


def _separator(text: str) -> str:
    """A tab or a semicolon comes before a comma, which may be decimal."""
    lines = [x.strip(" ") for x in text[: 2**20].splitlines() if x][:30]
    bare = ["".join(line.split('"')[::2]) for line in lines]
    for mark in "\t;,|":
        if 2 * sum(mark in line for line in bare) > len(bare):
            return mark
    spaced = lines and re.fullmatch(r"[-+.\de]+( +[-+.\de]+)+", lines[-1])
    return " " if spaced else ","


def _numeric(cells: pd.Series, mark: str) -> pd.Series:
    numbers = pd.to_numeric(cells, errors="coerce").astype(float)
    odd = cells[numbers.isna()].dropna().astype(str)  # most files have few
    odd = odd if mark == "," else odd.str.replace(",", ".")
    mended = pd.to_numeric(odd.str.replace("−", "-"), errors="coerce")
    return numbers.fillna(mended)


def _is_header(first: pd.Series, body: pd.DataFrame, mark: str) -> bool:
    """Whether a row differs in kind from those below it."""
    words = _numeric(first, mark).isna() & ~first.str.lower().isin(GAPS)
    named = [name for name in first if name]
    counted = len(first) > 1 and named == [str(n) for n in range(len(named))]
    if counted or any(map(called_id, named)):
        return True
    if words.sum() == len(named):  # a level would come again
        return not all((body[n] == first[n]).any() for n in body)
    return any(
        _numeric(body[n][:50], mark).count() for n in first.index[words]
    )


def _with_header(
    cells: pd.DataFrame, filled: pd.DataFrame, mark: str, path: Path
) -> pd.DataFrame:
    """Above a header, empty rows and a title are dropped. Above data, not."""
    block = cells.loc[:, filled.any()]
    counts = filled.sum(axis=1)
    start = counts.gt(0).idxmax()
    if block.shape[1] > 1 and block.iloc[:, 0][start] and counts[start] == 1:
        start = counts.gt(1).idxmax()
    first, body = block.loc[start], block.loc[start + 1 :]
    if not _is_header(first, body, mark):
        return cells.set_axis([f"column {n + 1}" for n in cells], axis=1)
    names = pd.Index(
        name or f"column {n + 1}" * (n != first.index[0])
        for n, name in first.items()
    )
    if names.has_duplicates:
        twice = names[names.duplicated()][0]
        raise InputError(f"{path} has two columns called '{twice}'.")
    return body.set_axis(names, axis=1)


def _ambiguous(cells: pd.Series, mark: str, commas: bool) -> pd.Series:
    """The numbers whose comma or point may as well separate thousands.

    `commas` says whether the file has decimal commas anywhere.
    """
    if commas and (points := cells.str.contains(r"\d\.\d", na=False)).any():
        return cells[points]
    own = cells[cells.str.contains(",", na=False)]
    unsure = mark != ";" and own.str.fullmatch(THOUSANDS).all()
    return own if unsure else own[:0]


def parse_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Columns that are mostly numbers become numbers, or name a bad cell."""
    parsed, mark = {}, table.attrs["mark"]
    flat = pd.Series(table.to_numpy().ravel(), dtype=object)
    decimal = re.compile(r"-?\d+,\d+").fullmatch
    commas = mark != "," and any(map(decimal, flat.dropna()))
    values = _numeric(flat, mark).to_numpy(float).reshape(table.shape)
    wrong = ~np.isfinite(values)
    wrong[wrong] = pd.notna(table.to_numpy()[wrong])
    plain = ~wrong.any(0)
    for label, numbers, easy in zip(table, values.T, plain, strict=True):
        if easy and not commas:
            parsed[label] = numbers
            continue
        cells = table[label]
        odd = cells[~np.isfinite(numbers)].dropna()
        odd = odd[~odd.str.lower().isin(GAPS)]
        if np.isfinite(numbers).sum() + 2 * odd.str.fullmatch(
            DRESSED
        ).sum() < len(odd):
            parsed[label] = cells.mask(
                cells.str.lower().isin(EMPTY)
            ).infer_objects()
            continue
        odd = (
            odd if len(odd) or mark == "," else _ambiguous(cells, mark, commas)
        )
        if len(odd):
            raise InputError(
                f"{table.attrs['name']}, row {odd.index[0]}, column "
                f"'{label}': '{odd.iloc[0]}' is not a plain number."
            )
        parsed[label] = numbers
    return pd.DataFrame(parsed, table.index)
