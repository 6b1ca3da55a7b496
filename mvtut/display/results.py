"""Reading and reporting any experiment's results."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from mvtut.display.figures import png
from mvtut.errors import require_choice
from mvtut.files import write_atomically
from mvtut.shipped import BOOK

Results = Mapping[str, Any]  # as in results.json


def recorded(name: str) -> Any:
    """The content of a JSON file of book/results/, or another's path."""
    path = BOOK / "results" / name
    require_choice(
        "recorded result", name, sorted(os.listdir(BOOK / "results"))
    )
    return json.loads(path.read_bytes()) if path.suffix == ".json" else path


def provenance(runs: Sequence[Results]) -> str:
    """Which data, scale and seeds made these runs, for a caption."""
    settings = runs[0]["settings"]
    names = " and ".join(d["name"] for d in runs[0]["data"].values())
    seeds = sorted({run["seed"] for run in runs})
    recipe = (
        f" of the {settings['recipe']} recipe" if "recipe" in settings else ""
    )
    return (
        f"Data: {names}. Scale: {settings['scale']}, with "
        f"{settings['steps']:,} steps{recipe}. "
        f"Seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}."
    )


def collect(runs: Sequence[Results], *keys: str) -> list[Any]:
    """One metric from each run: `collect(runs, "robust", "average")`."""
    values = [run["metrics"] for run in runs]
    for key in keys:
        values = [value[key] for value in values]
    return values


def mean(runs: Sequence[Results], *keys: str) -> float:
    return float(np.mean(collect(runs, *keys)))


def spread(values: Sequence[float | None], digits: int = 3) -> str:
    """The mean, and the standard deviation if there are several values.

    >>> spread([0.5, 0.7]), spread([0.5]), spread([None])
    ('0.600 ± 0.141', '0.500', '-')
    """
    if None in values:
        return "-"
    x = np.array(values, dtype=float)
    deviation = f" ± {x.std(ddof=1):.{digits}f}" if len(x) > 1 else ""
    return f"{x.mean():.{digits}f}{deviation}"


def text_table(results: Results, rows: Sequence[Sequence[str]]) -> str:
    """For a terminal, under a line that says what made the numbers."""
    first, *widths = (
        max(map(len, cells)) for cells in zip(*rows, strict=True)
    )
    lines = [
        title.ljust(first)
        + "".join(c.rjust(w + 3) for c, w in zip(cells, widths, strict=True))
        for title, *cells in rows
    ]
    return "\n".join([provenance([results]), "", *lines])


def save_figures(
    folder: Path, results: Results, figures: Mapping[str, Figure]
) -> None:
    for name, figure in figures.items():
        figure.supxlabel(provenance([results]), size=7, wrap=True)
        write_atomically(folder / f"{name}.png", png(figure, dpi=160))
