"""Tables and figures of the patch experiment, from its results."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from mvtut.display.figures import image_grid, image_rows, panels
from mvtut.display.results import Results, collect, spread, text_table
from mvtut.energy.pooling import grid_shape

Pictures = Mapping[str, ArrayLike]

NAMES = {
    "data": "Real patches",
    "gaussian": "Full-covariance Gaussian",
    "grbm": "Gaussian RBM",
    "crbm": "cRBM",
    "mcrbm": "mcRBM",
    "mcrbm-normalised": "mcRBM, normalised",
    "pot": "PoT",
    "mpot": "mPoT",
    "mpot-topographic": "mPoT, topographic",
    "mixture": "Gaussian mixture",
}
HEADER = "Model", "Parameters", "Nats a patch", "AIS error"


def likelihood_rows(runs: Sequence[Results]) -> list[list[str]]:
    """Under `HEADER`. The error is the largest of the runs'."""
    rows = []
    for name in filter(runs[0]["metrics"].__contains__, NAMES):
        scores = collect(runs, name)
        error = max(score.get("error", 0) for score in scores)
        rows.append(
            [
                NAMES[name],
                f"{scores[0]['parameters']:,}",
                spread([score["log_likelihood"] for score in scores], 2),
                f"{error:.2f}" if error else "exact",
            ]
        )
    return rows


def summary(results: Results) -> str:
    return text_table(results, [HEADER, *likelihood_rows([results])])


def filter_grid(ax: Axes, filters: ArrayLike, title: str = "") -> None:
    """Each filter (channels, h, w) at its own contrast, with 0 as mid-grey."""
    x = np.asarray(filters, dtype=float)
    peaks = np.abs(x).max((1, 2, 3), keepdims=True)
    image_grid(ax, 0.5 + x / (2 * peaks + 1e-12), grid_shape(len(x))[1])
    ax.set_title(title)


def filter_figure(pictures: Pictures) -> Figure:
    figure, (left, right) = panels(2, 4.1)
    filter_grid(left, pictures["mcrbm/precision"], "precision filters")
    filter_grid(right, pictures["mcrbm/mean"], "mean filters")
    return figure


def map_figure(pictures: Pictures) -> Figure:
    figure, ax = panels(height=6.5)
    filter_grid(ax, pictures["map/precision"])
    return figure


def sample_figure(pictures: Pictures) -> Figure:
    rows = {
        title: pictures[f"{name}/samples"]
        for name, title in NAMES.items()
        if f"{name}/samples" in pictures
    }
    figure, ax = panels(height=0.2 + 0.43 * len(rows))
    figure.set_layout_engine("compressed")  # or long labels are cut off
    image_rows(ax, rows)
    return figure


def all_figures(pictures: Pictures) -> dict[str, Figure]:
    return {
        "filters": filter_figure(pictures),
        "map": map_figure(pictures),
        "samples": sample_figure(pictures),
    }
