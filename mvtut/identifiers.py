"""Which column of a table names its rows, and must never be a feature."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from mvtut.errors import InputError

# Such as id, ID, sample_id, SampleID, "Patient id", and pandas' own index.
ID_NAME = re.compile(
    r"(?i:(.*[\s_.-])?(id|uuid|identifier)|index|key|unnamed: 0|)|.*[a-z]I[dD]"
)


def keys(column: pd.Series) -> pd.Series:
    """Ids as text. A spreadsheet turns 007 into 7, so those two are equal."""
    text = column.astype("string").str.strip()
    plain = text.str.replace(r"^0*(\d+?)(\.0+)?$", r"\1", regex=True)
    plain = plain if plain.nunique() == text.nunique() else text
    return plain.mask(plain == "")


def _names_rows(columns: list[pd.Series]) -> bool:
    """Whether the values are mostly distinct and shared, and whole."""
    for column in columns:
        if pd.to_numeric(column[:50], errors="coerce").mod(1).gt(0).any():
            return False
    found = [keys(column).dropna() for column in columns]
    sets = [set(column) for column in found]
    return all(
        len(own) > 0.9 * len(column)
        and 2 * len(own & sets[0]) > min(len(own), len(sets[0]))
        for own, column in zip(sets, found, strict=True)
    )


def find_ids(views: Sequence[Any], by_name_only: bool = False) -> list[Any]:
    """Each view's id column, or None.

    It is a column of all the tables that names their rows. Failing that, it
    is a column that is called an id, and whose values seldom repeat.
    """
    tables = [view for view in views if isinstance(view, pd.DataFrame)]
    shared = []
    if len(tables) > 1 and not by_name_only:
        shared = [
            name
            for name in tables[0].columns
            if all(name in table for table in tables)
            and _names_rows([table[name] for table in tables])
        ]
    # pandas' saved index only says where a row stood.
    shared = [n for n in shared if n] or shared
    shared = [n for n in shared if ID_NAME.fullmatch(n)] or shared
    if len(shared) > 1:
        raise InputError(
            f"Both '{shared[0]}' and '{shared[1]}' could be the id column. "
            "Choose one with --id."
        )

    def own(table: pd.DataFrame) -> str | None:
        named = [n for n in table.columns if ID_NAME.fullmatch(n)]
        named = [n for n in named if table[n].nunique() > table[n].count() / 2]
        named.sort(key=lambda name: not name)
        first = [*(n for n in shared if n), *named, None]
        return first[0]

    return [own(v) if isinstance(v, pd.DataFrame) else None for v in views]


def require_same_order(
    views: Sequence[Any], ids: Sequence[Any], names: Sequence[str]
) -> None:
    """Rows that are paired by position must not have different ids."""
    found = [
        (name, keys(view[column]).fillna("").to_numpy())
        for view, column, name in zip(views, ids, names, strict=True)
        if column is not None
    ]
    for name, values in found[1:]:
        if (differ := values != found[0][1]).any():
            row = int(differ.argmax())
            raise InputError(
                f"Item {row} has the id '{found[0][1][row]}' in {found[0][0]} "
                f"and '{values[row]}' in {name}. Rows are paired by position "
                "here, so put them in the same order."
            )
