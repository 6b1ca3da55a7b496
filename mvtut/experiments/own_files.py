"""`mvtut fit` and `mvtut check`: a `MultiViewVAE` on a user's files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mvtut.data.joining import Joined, join_files
from mvtut.errors import InputError
from mvtut.multiview.estimator import MultiViewVAE

FORMULA = r"(?s)[=+\-@\t\r].*"  # what a spreadsheet would run
NUMBER = r"[+-]?\d+\.?\d*"


def fit_files(
    paths: Sequence[Path],
    labels: Path | None = None,
    id_column: str | None = None,
    **options: Any,
) -> tuple[MultiViewVAE, Joined]:
    """`options` go to `MultiViewVAE`."""
    joined = join_files([*paths, *([labels] if labels else [])], id_column)
    y = None
    if labels:
        y = pd.DataFrame(joined.views.pop()).convert_dtypes()
        if y.shape[1] != 1:
            raise InputError(
                f"{labels} needs one column besides any id, not {y.shape[1]}."
            )
    model = MultiViewVAE(**options).fit(joined.views, y)
    _name_views(model, paths)
    model.id_column_ = joined.id_column
    return model, joined


def _name_views(model: MultiViewVAE, paths: Sequence[Path]) -> None:
    for coder, path in zip(model.coders_, paths, strict=True):
        coder.name = Path(path).name


def check_files(
    model: MultiViewVAE, paths: Sequence[Path], id_column: str | None = None
) -> tuple[pd.DataFrame, Joined]:
    """A report with a row for each item."""
    if len(paths) != len(model.coders_):
        fitted = ", ".join(coder.name for coder in model.coders_)
        raise InputError(
            f"The model was fitted to {len(model.coders_)} files ({fitted}), "
            f"and needs as many here, not {len(paths)}."
        )
    used = {name for c in model.coders_ for name in (*c.numeric, *c.levels)}
    joined = join_files(paths, id_column, model.id_column_, used)
    _name_views(model, paths)
    blame = model.odd_view_proba(joined.views)
    names = np.array([str(path) for path in paths])
    absent = np.array(
        [
            pd.isna(np.asarray(v)).reshape(len(v), -1).all(1)
            for v in joined.views
        ]
    ).T
    patterns, which = np.unique(absent, axis=0, return_inverse=True)
    mismatch = blame.sum(1).clip(max=1)
    clear = (mismatch > 0.5) & (blame.max(1) > 0.6 * mismatch)
    report = pd.DataFrame(
        {
            "mismatch": mismatch,
            "odd_view": np.where(clear, names[blame.argmax(1)], ""),
            "missing": np.array([" ".join(names[p]) for p in patterns])[which],
        }
    )
    if len(model.classes_):
        report["label"] = model.predict(joined.views)
    report.insert(0, joined.items.name, joined.items.to_numpy(), True)
    return report, joined


def as_csv(report: pd.DataFrame) -> str:
    """With a quote before any text that a spreadsheet would take for code."""

    def defuse(cells: Any) -> Any:
        if cells.dtype.kind in "biuf":
            return cells
        text = cells.astype("string").fillna("")
        risky = text.str.fullmatch(FORMULA) & ~text.str.fullmatch(NUMBER)
        return text.where(~risky, "'" + text)

    header = list(defuse(report.columns))
    return report.apply(defuse).to_csv(
        index=False, header=header, float_format="%.6g", lineterminator="\n"
    )


def suspects(
    model: MultiViewVAE, joined: Joined, report: pd.DataFrame, count: int = 6
) -> dict[str, Any]:
    """For a figure: the most suspect items, and each view from the others."""
    rows = np.argsort(-report.iloc[:, 1].to_numpy(), kind="stable")[:count]
    views = [
        v.iloc[rows] if hasattr(v, "iloc") else v[rows] for v in joined.views
    ]
    panels = {}
    for m, coder in enumerate(model.coders_):
        others = [None if k == m else view for k, view in enumerate(views)]
        pair = views[m], model.reconstruct(others)[m]
        panels[f"{m + 1}. {coder.name}"] = [
            coder.encode(view).view(
                len(rows), *coder.shape if coder.image else [-1]
            )
            for view in pair
        ]
    return {
        "items": report.iloc[rows, 0].tolist(),
        "mismatch": report.iloc[rows, 1].tolist(),
        "views": panels,
    }
