"""Which column of a table names its rows, and must never be a feature."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd

from mvtut.errors import InputError

# What pandas and R save as a row's place. It is an id if there is no other.
COUNTER = re.compile(r"(?i)|index|level_0|unnamed: \d+")
# Such as id, ID, sample_id, SampleID and "Patient id".
ID_NAME = re.compile(r"(?i:(.*[\s_.-])?(id|uuid|identifier)|key)|.*[a-z]I[dD]")
GLANCE = 200  # rows that tell what kind of column this is


def called_id(name: str) -> bool:
    return bool(ID_NAME.fullmatch(name) or COUNTER.fullmatch(name))


def is_id(column: pd.Series) -> bool:
    """Whether it is called an id, and its values seldom repeat."""
    return called_id(column.name) and 2 * column.nunique() > column.count()


def keys(columns: Sequence[pd.Series]) -> list[pd.Series]:
    """Ids as text. A spreadsheet turns 007 into 7, so those two are equal."""
    texts = [column.astype("string").str.strip() for column in columns]
    plain = [
        t.str.replace(r"^0*(\d+?)(\.0+)?$", r"\1", regex=True) for t in texts
    ]
    if any(
        p.nunique() < t.nunique() for p, t in zip(plain, texts, strict=True)
    ):
        plain = texts
    return [key.mask(key == "") for key in plain]


def may_be_ids(column: pd.Series) -> bool:
    """Whether it is called an id, or begins with distinct words or counts."""
    fraction = re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", str(column.iloc[0]))
    if fraction and not called_id(column.name):
        return False
    some = column[:GLANCE].dropna()
    return is_id(some) or (
        some.nunique() > 0.9 * len(some)
        and not pd.to_numeric(some, errors="coerce").mod(1).gt(0).any()
    )


def _candidates(
    table: pd.DataFrame, features: Collection[str]
) -> dict[str, set]:
    """The values of each column that could name the rows."""
    found: dict[str, set] = {}
    for name, column in table.items() if table.shape[1] > 1 else ():
        if name not in features and len(found) <= 50 and may_be_ids(column):
            found[name] = set(keys([column])[0].dropna())
    return found


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _partner(name: str, values: set, others: dict[str, set]) -> str | None:
    """The column of another table that holds mostly the same ids."""
    for other in sorted(others, key=lambda n: _bare(n) != _bare(name)):
        shared = values & others[other]
        # Under another name, a few numbers may agree by chance, and any
        # run of them agrees with a row counter.
        words = not all(value.isdigit() for value in shared)
        counter = COUNTER.fullmatch(name) or COUNTER.fullmatch(other)
        plausible = words or _bare(other) == _bare(name)
        plausible |= len(shared) >= 15 and not counter
        if plausible and 2 * len(shared) > min(
            len(values), len(others[other])
        ):
            return other
    return None


def find_ids(
    views: Sequence[Any], features: Collection[str] = ()
) -> list[Any]:
    """Each view's id column, or None. Those in `features` are never ids.

    The ids are distinct values that all the tables share. Failing that, they
    are in a column that is called an id.
    """
    own = [
        _candidates(v, features) for v in views if isinstance(v, pd.DataFrame)
    ]
    joins = [
        [_partner(name, values, other) for other in own]
        for name, values in (own[0].items() if len(own) > 1 else ())
    ]
    joins = [join for join in joins if None not in join]
    named = [[next(filter(ID_NAME.fullmatch, table), None) for table in own]]
    counters = [join for join in joins if COUNTER.fullmatch(str(join[0]))]
    joins = [join for join in joins if join not in counters]
    joins = [j for j in joins if ID_NAME.fullmatch(str(j[0]))] or joins
    if len(joins) > 1:
        raise InputError(
            f"Both '{joins[0][0]}' and '{joins[1][0]}' could be the id "
            "column. Choose one with --id."
        )
    # Ids of different names that share no values are not each other's.
    alike = len({_bare(name) for name in named[0] if name}) == 1
    ranked: list[Any] = [*joins, *named * alike, *counters, [None] * len(own)]
    chosen = iter(ranked[0])
    return [
        next(chosen) if isinstance(v, pd.DataFrame) else None for v in views
    ]


def require_same_order(columns: Sequence[tuple[str, pd.Series]]) -> None:
    """Rows that are paired by position must not have different ids."""
    found = [
        key.fillna("").to_numpy() for key in keys([c for _, c in columns])
    ]
    for (name, _), values in zip(columns, found, strict=True):
        if (differ := values != found[0]).any():
            row = int(differ.argmax())
            raise InputError(
                f"Item {row} has the id '{found[0][row]}' in {columns[0][0]} "
                f"and '{values[row]}' in {name}. Rows are paired by position "
                "here, so put them in the same order."
            )
