"""Check what a user passes to `MultiViewVAE` as views and as labels."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from mvtut.errors import InputError
from mvtut.identifiers import ID_NAME, is_id, require_same_order
from mvtut.multiview.columns import as_view

MAX_VIEWS, MAX_CLASSES = 32, 1_000


def read_views(
    views: Sequence[Any], fitted: int | None = None
) -> tuple[list[Any], list[str]]:
    """The views, and a name for each in messages."""
    if not isinstance(views, list | tuple):
        raise InputError(
            f"Pass a list with one entry for each view, as in [a, b], not a "
            f"{type(views).__name__}."
        )
    if fitted and len(views) != fitted:
        raise InputError(
            f"The model has {fitted} views, but got {len(views)}. None stands "
            "for a missing one."
        )
    if not 2 <= len(views) <= MAX_VIEWS:
        raise InputError(
            f"There must be 2 to {MAX_VIEWS} views, not {len(views)}."
        )
    names = [
        getattr(view, "attrs", {}).get("name", f"View {m}")
        for m, view in enumerate(views)
    ]
    given: list[Any] = [
        view if view is None else as_view(view, name)
        for view, name in zip(views, names, strict=True)
    ]
    lengths = [len(view) for view in given if view is not None]
    if not lengths or (not fitted and len(lengths) < len(views)):
        raise InputError(
            "A view is None. Fitting needs each view, though rows may be all "
            "NaN; anything else needs at least one."
        )
    if len(set(lengths)) > 1 or not lengths[0]:
        raise InputError(
            f"The views have {lengths} rows. Each needs one row for each "
            "item, in the same order."
        )
    ids = defaultdict(list)
    for view, name in zip(given, names, strict=True):
        for label in filter(ID_NAME.fullmatch, getattr(view, "columns", [])):
            if is_id(view[label]) and len(view) > 2:
                ids[label].append((name, view[label]))
    for columns in ids.values():
        require_same_order(columns)
    return given, names


def read_labels(y: ArrayLike | None, rows: int) -> tuple[NDArray, Tensor]:
    """The classes, and each row's place among them, or -1."""
    if y is None:
        return np.array([]), torch.full((rows,), -1)
    y = y.numpy(force=True) if isinstance(y, Tensor) else y
    table = pd.DataFrame(y if np.iterable(y) else np.array(y, ndmin=1))
    if table.shape != (rows, 1):
        raise InputError(
            f"y has shape {table.shape}, but needs one label for each of the "
            f"{rows} rows."
        )
    index, found = pd.factorize(table.iloc[:, 0], sort=True)
    classes = np.array(found.tolist())
    fractions = classes.dtype.kind == "f" and (classes % 1).any()
    if len(classes) > MAX_CLASSES or (fractions and len(classes) > 20):
        raise InputError(
            f"y has {len(classes):,} different values, and must hold classes. "
            "Pass a measurement as one more view."
        )
    if len(classes) < 2:
        raise InputError(f"y needs two classes or more, and has {classes}.")
    return classes, torch.tensor(index)
