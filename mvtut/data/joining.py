"""Line up the rows of several files, by an id column or else by position."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mvtut.data.cells import parse_numbers
from mvtut.data.tables import read_table
from mvtut.errors import InputError
from mvtut.identifiers import find_ids, keys, require_same_order

log = logging.getLogger("mvtut")


@dataclass
class Joined:
    views: list[Any]  # without ids, and NaN where a file lacks the item
    items: pd.Series  # each row's id as it was written, or its number from 1
    id_column: str | None
    by_id: bool


def join_files(
    paths: Sequence[Path],
    id_column: str | None = None,
    likely: str | None = None,
    features: Collection[str] = (),
) -> Joined:
    """Every row of every file is in the result.

    For a fitted model, `likely` is its id column and `features` its others.
    """
    wanted_id = id_column or likely or ""
    tables: list[Any] = [
        read_table(Path(p), wanted_id, features) for p in paths
    ]
    names = [str(path) for path in paths]
    if likely and all(_named(table, likely) for table in tables):
        id_column = id_column or likely
    ids: list[Any] = (
        [_named(t, id_column) for t in tables]
        if id_column
        else find_ids(tables, features)
    )
    if id_column and not any(ids):
        raise InputError(f"No file has the id column '{id_column}'.")
    if None in ids:
        tables = _by_position(tables, names)
        known = zip(names, tables, ids, strict=True)
        require_same_order([(n, t[i]) for n, t, i in known if i is not None])
        items = pd.Series(np.arange(1, len(tables[0]) + 1), name="row")
        for table, column in zip(tables, ids, strict=True):
            items = items if column is None else table[column]
        rows: list[Any] = [None] * len(tables)
    else:
        tables = [table.dropna(how="all") for table in tables]
        items, rows = _by_id(tables, ids, names)
    views = []
    for table, column, wanted, name in zip(
        tables, ids, rows, names, strict=True
    ):
        if isinstance(table, pd.DataFrame):
            table = parse_numbers(
                table.drop(columns=[column, ""], errors="ignore")
            )
            if wanted is not None:
                table = table.reindex(wanted)
            table.attrs = {"name": name}
        views.append(table)
    found = next((column for column in ids if column), None)
    return Joined(
        views, items.rename(items.name or "id"), found, None not in ids
    )


def _named(table: Any, wanted: str) -> str | None:
    names = getattr(table, "columns", [])
    return next((n for n in names if n.lower() == wanted.lower()), None)


def _by_position(tables: list[Any], names: list[str]) -> list[Any]:
    """Empty rows at the end of a file count only as far as the others go."""
    lengths = [
        len(t.loc[: t.attrs["last row"]])
        if isinstance(t, pd.DataFrame)
        else len(t)
        for t in tables
    ]
    if any(len(table) < max(lengths) for table in tables):
        counts = ", ".join(
            f"{name} has {n:,}" for name, n in zip(names, lengths, strict=True)
        )
        raise InputError(
            f"The files differ in their rows: {counts}. Without an id column "
            "in each, rows are paired by position. Name one with --id, "
            "or see that each file has a header of words."
        )
    tables = [table[: max(lengths)] for table in tables]
    longest = [m for m, n in enumerate(lengths) if n == max(lengths)]
    if len(longest) < len(tables) and all(_gaps(tables[m]) for m in longest):
        m = longest[0]
        raise InputError(
            f"{names[m]}, row {_gaps(tables[m])[0]} is empty, and "
            f"{names[np.argmin(lengths)]} ends in empty rows. Either may be a "
            "missing view, or only spacing. Delete the spacing, and write NA "
            "in a last row that is missing."
        )
    return tables


def _gaps(table: Any) -> list[int]:
    """The file's empty rows."""
    if not isinstance(table, pd.DataFrame):
        return []
    return table.index[table.isna().all(axis=1)].tolist()


def _by_id(
    tables: list[pd.DataFrame], ids: list[str], names: list[str]
) -> tuple[pd.Series, list[Any]]:
    """All the ids, and for each file the row that holds each, or -1."""
    written = [
        table[column] for table, column in zip(tables, ids, strict=True)
    ]
    own = keys(written)
    for key, column, name in zip(own, ids, names, strict=True):
        for bad, fault in (
            (key.isna(), "is empty"),
            (key.duplicated(), "repeats"),
        ):
            if bad.any():
                row = bad.idxmax()
                value = f" '{key[row]}'" if fault == "repeats" else ""
                raise InputError(
                    f"{name}, row {row}, column '{column}': the id{value} "
                    f"{fault}."
                )
    every = pd.concat(own, ignore_index=True).drop_duplicates()
    items = pd.concat(written, ignore_index=True)[every.index].rename(ids[0])
    rows = []
    for key, name in zip(own, names, strict=True):
        place = pd.Index(key).get_indexer(every)
        if (absent := items[place < 0]).size:
            log.warning(
                "%s lacks %d of the ids, and counts as missing for them: %s%s",
                name,
                len(absent),
                ", ".join(absent[:10]),
                ", ..." * (len(absent) > 10),
            )
        rows.append(np.append(key.index, -1)[place])
    return items, rows
