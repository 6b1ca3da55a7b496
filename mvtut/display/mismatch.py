"""Figures of mismatch detection."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mvtut.display.figures import BLUE, GREY, ORANGE, panels
from mvtut.display.results import Results

LEGENDS = (  # for a view that is a table, and for one of pictures
    "Solid: as given. Dashed: as the other views expect. Columns run along "
    "each plot, standardised.",
    "In each picture, left: as given. Right: as the other views expect.",
)


def calibration_figure(curves: Sequence[Results]) -> Figure:
    """Each curve is a result of `calibration.reliability`."""
    figure, (left, right) = panels(2, 3.2)
    left.plot([0, 1], [0, 1], "--", c=GREY, label="perfect")
    for curve in curves:
        left.plot(curve["said"], curve["seen"], "o-", c=BLUE, ms=4, lw=1)
        right.semilogy(
            curve["said"], curve["counts"], "o-", c=BLUE, ms=4, lw=1
        )
    left.set(xlabel="stated probability", ylabel="share that were mismatched")
    right.set(xlabel="stated probability", ylabel="items")
    left.legend(frameon=False)
    return figure


def _as_image(ax: Axes, pair: np.ndarray) -> None:
    if pair.ndim == 4 and pair.shape[1] <= 4 < pair.shape[3]:
        pair = np.moveaxis(pair, 1, -1)
    if pair.ndim == 4 and pair.shape[3] != 3:
        pair = pair.mean(-1)
    both = np.nan_to_num(np.hstack(list(pair)))
    ax.imshow((both - both.min()) / (np.ptp(both) + 1e-9), cmap="gray")


def suspect_figure(suspects: Results) -> Figure:
    """A row for each item: each view, and what the others say it should be."""
    items, views = suspects["items"], suspects["views"]
    figure, axes = panels(
        len(views), 0.9 + 0.75 * len(items), len(items), squeeze=False
    )
    plain = {"size": 8, "parse_math": False}  # ids and names are users' text
    for column, (name, pair) in zip(axes.T, views.items(), strict=True):
        column[0].set_title(name[:40], **plain)
        for ax, both in zip(column, np.stack(pair, 1), strict=True):
            if both.ndim > 2:
                _as_image(ax, both)
            else:
                ax.plot(both[0], ".-", c=BLUE, lw=0.8, ms=3)
                ax.plot(both[1], ".--", c=ORANGE, lw=0.8, ms=3)
            ax.set(xticks=[], yticks=[])
    for ax, item, p in zip(
        axes[:, 0], items, suspects["mismatch"], strict=True
    ):
        label = f"{str(item)[:20]}\np = {p:.3f}"
        ax.set_ylabel(label, rotation=0, ha="right", va="center", **plain)
    keys = {LEGENDS[np.ndim(pair[0]) > 2] for pair in views.values()}
    figure.supxlabel("\n".join(sorted(keys)), size=8)
    return figure
