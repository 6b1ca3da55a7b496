"""A user's file as a table or an array: CSV, TSV, xlsx or .npy."""

import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mvtut.data.cells import ambiguous, numbers_in, stripped
from mvtut.data.delimited import Delimited
from mvtut.data.headers import column_names, header_row
from mvtut.errors import InputError
from mvtut.identifiers import GLANCE, may_be_ids

MAX_BYTES = 2**31


def read_table(
    path: Path, id_column: str = "", features: Collection[str] = ()
) -> pd.DataFrame | NDArray:
    """A table's cells are text, floats or NaN. Its index is the file's rows.

    Empty rows are kept, so that no later row moves up. What may be an id,
    as `id_column` is, stays as it was written. `features` are other columns
    that it is expected to have.
    """
    known = [id_column, *features]
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path} is over 2 GB. Use Python for data this large."
        )
    match path.suffix.lower():
        case ".npy":
            return _read_array(path)
        case ".xlsx" | ".xlsm":
            top, mark = _read_workbook(path), ","
            row = header_row(top, mark, known)
            body, last = top.loc[row + 1 :], top.last_valid_index()
        case ".xls" | ".ods" | ".parquet" | ".npz" | ".pkl" | ".json" | ".gz":
            raise InputError(f"Save {path} as CSV, TSV, xlsx or .npy.")
        case _:
            file = Delimited(path)
            top, mark, last = file.top, file.mark, file.used[-1]
            row = file.header or header_row(top, mark, known)
            plain = (
                set()
                if file.commas
                else _measurements(top, row, mark, id_column)
            )
            body = file.below(row, plain)
    filled = body.notna().any().to_numpy()
    if not filled.any():
        raise InputError(f"{path} has a header, and no rows.")
    table = body.set_axis(column_names(top, row), axis=1)
    if row:
        table = table.loc[:, filled | top.loc[row].notna().to_numpy()]
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()][0]
        raise InputError(f"{path} has two columns called '{twice}'.")
    table.attrs = {"name": str(path), "mark": mark, "last row": last}
    return table


def _measurements(
    top: pd.DataFrame, row: int, mark: str, id_column: str
) -> set[int]:
    """The columns that begin with plain numbers, and cannot be ids."""
    some = top.loc[row + 1 :][:GLANCE].set_axis(column_names(top, row), axis=1)
    numeric = np.isfinite(numbers_in(some[:20], mark)).any(0)
    return {
        n
        for n, (name, column) in enumerate(some.items())
        if numeric[n]
        and name.lower() != id_column.lower()
        and not may_be_ids(column)
        and ambiguous(column, mark).empty
    }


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
    except (
        KeyError,
        ParseError,
        TypeError,
        ValueError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(f"{path} cannot be read as xlsx: {error}.") from error
    sheets = {name: stripped(sheet) for name, sheet in sheets.items()}
    used = [name for name, sheet in sheets.items() if sheet.count().any()]
    if len(used) != 1:
        raise InputError(
            f"{path} has {len(used)} sheets with data, {used}. It needs one."
        )
    return sheets[used[0]].rename(index=lambda row: row + 1)
