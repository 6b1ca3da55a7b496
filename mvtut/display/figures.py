"""The book's look, and the drawing that many figures share."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN = "#0072B2", "#E69F00", "#009E73"
RED, PURPLE, SKY, GREY = "#D55E00", "#CC79A7", "#56B4E9", "#666666"
PALETTE = BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY


def panels(
    columns: int = 1, height: float = 3.0, rows: int = 1, **options: Any
) -> tuple[Figure, Any]:
    """A page-wide figure and its axes, unknown to pyplot's global state."""
    figure = Figure((7.4, height), layout="constrained")
    axes = figure.subplots(rows, columns, **options)
    for ax in figure.axes:
        ax.set_prop_cycle(color=PALETTE)
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def png(figure: Figure, dpi: int = 120) -> bytes:
    """On opaque white, so that it reads in a dark theme too."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi, facecolor="white")
    return buffer.getvalue()


def _rgb(images: ArrayLike, side: int) -> NDArray:
    """From (n, 1 or 3, h, w) in [0, 1] to framed (n, side, side, 3)."""
    x = np.asarray(images, dtype=float).clip(0, 1).transpose(0, 2, 3, 1)
    x = np.broadcast_to(x, (*x.shape[:3], 3))
    margins = [((side - n) // 2, (side - n + 1) // 2) for n in x.shape[1:3]]
    x = np.pad(x, [(0, 0), *margins, (0, 0)], "edge")
    return np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=1)


def image_rows(
    ax: Axes,
    rows: Mapping[str, ArrayLike],
    columns: Sequence[object] = (),
) -> None:
    """A labelled row for each batch of images (n, channels, h, w)."""
    side = max(max(np.shape(images)[2:]) for images in rows.values())
    strips = [np.hstack(list(_rgb(images, side))) for images in rows.values()]
    ax.imshow(np.vstack(strips), interpolation="nearest")
    cell = side + 2
    ax.set_yticks(cell * (np.arange(len(rows)) + 0.5), list(rows))
    ax.set_xticks(
        cell * (np.arange(len(columns)) + 0.5), [str(c) for c in columns]
    )
    ax.xaxis.tick_top()
    ax.tick_params(length=0, labelsize=9)
    ax.spines[:].set_visible(False)


def image_grid(ax: Axes, images: ArrayLike, columns: int) -> None:
    """Images (n, channels, h, w) in reading order; `columns` must divide n."""
    tiles = _rgb(images, max(np.shape(images)[2:]))
    rows = tiles.reshape(-1, columns, *tiles.shape[1:])
    ax.imshow(
        np.vstack([np.hstack(row) for row in rows]), interpolation="nearest"
    )
    ax.set_axis_off()


def landscape(
    ax: Axes, axis: ArrayLike, values: ArrayLike, reach: float, **style: Any
) -> None:
    """Shade values on the grid `axis` × `axis`, in which x₂ varies fastest."""
    ticks = np.asarray(axis)
    grid = np.asarray(values).reshape(len(ticks), -1).T
    style = {"cmap": "Blues", "interpolation": "bilinear"} | style
    ax.imshow(grid, origin="lower", extent=(*ticks[[0, -1]],) * 2, **style)
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), xlabel="$x_1$")
    ax.set_ylabel("$x_2$" if ax.get_subplotspec().is_first_col() else "")  # type: ignore[union-attr]


def ellipse(
    ax: Axes, mean: ArrayLike, covariance: ArrayLike, **style: Any
) -> None:
    """The two-standard-deviation contour of a Gaussian in the plane."""
    angle = np.linspace(0, 2 * np.pi, 120)
    circle = 2 * np.stack([np.cos(angle), np.sin(angle)])
    x, y = np.linalg.cholesky(np.asarray(covariance)) @ circle
    centre = np.asarray(mean)
    ax.plot(centre[0] + x, centre[1] + y, **style)
