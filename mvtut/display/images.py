"""Tables and figures of the whole-image experiment, from its results."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from mvtut.display.figures import panels
from mvtut.display.results import Results, text_table
from mvtut.images.rivals import BINS

MODELS = {
    "photographs": "Held-out photographs",
    "gaussian": "Gaussian",
    "wavelet": "Marginal wavelet",
    "pairwise": "Pairwise MRF",
    "foe": "Field of experts",
    "grid": "Patch grid",
    "stage1": "Gated MRF, 1 stage",
    "stage2": "2 stages",
    "stage3": "3 stages",
}
FILLS = {
    "biharmonic": "Biharmonic (scikit-image)",
    "depth0": "Stationary Gaussian",
    "depth1": "Gated MRF",
    "refined": "Gaussian with the learnt correction",
}
AVERAGES = {"upright": "likelier upright", "inverted": "likelier upside down"}


def psnr_table(results: Results) -> list[list[str]]:
    rows = results["metrics"]["inpainting"]
    return [["PSNR (dB)", *rows["refined"]]] + [
        [FILLS[name], *(f"{x:.2f}" for x in row.values())]
        for name, row in rows.items()
    ]


def derivative_table(results: Results) -> list[list[str]]:
    rows = results["metrics"]["derivatives"]
    return [["Differences of neighbours", "Deviation", "Kurtosis", "KL"]] + [
        [
            title,
            f"{r['deviation']:.3f}",
            f"{r['kurtosis']:.1f}",
            f"{r['divergence']:.3f}",
        ]
        for name, title in MODELS.items()
        if (r := rows.get(name))
    ]


def summary(results: Results) -> str:
    return text_table(results, psnr_table(results) + derivative_table(results))


def gallery(
    pictures: Mapping[str, ArrayLike], columns: int = 4, stretch: bool = False
) -> Figure:
    """Grey pictures (h, w) under their titles, from 0 to 1 or stretched."""
    rows = -(-len(pictures) // columns)
    figure, _ = panels(columns, rows * (7.4 / columns + 0.25), rows)
    for ax in figure.axes:
        ax.set_axis_off()
    for ax, (title, picture) in zip(
        figure.axes, pictures.items(), strict=False
    ):
        low, high = np.percentile(picture, [0.5, 99.5]) if stretch else (0, 1)  # type: ignore[arg-type]
        ax.imshow(picture, cmap="gray", vmin=low, vmax=high)
        ax.set_title(title, size=10)
    return figure


def sample_figure(pictures: Mapping[str, ArrayLike], index: int = 0) -> Figure:
    chosen = {
        title: np.asarray(pictures[name], float)[index]
        for name, title in MODELS.items()
        if name in pictures
    }
    return gallery(chosen, stretch=True)


def average_figure(pictures: Mapping[str, ArrayLike]) -> Figure:
    averages = {
        t: np.asarray(pictures[k], float)[0] for k, t in AVERAGES.items()
    }
    return gallery(averages, 2, stretch=True)


def histogram_figure(results: Results, names: Sequence[str]) -> Figure:
    figure, ax = panels(height=3.4)
    rows, centres = (
        results["metrics"]["derivatives"],
        (BINS[1:] + BINS[:-1]) / 2,
    )
    inner = slice(1, -1)  # the end bins hold all that lies beyond them
    for name in names:
        style = {"c": "black", "lw": 3} if name == "photographs" else {}
        shares = rows[name]["histogram"][inner]
        ax.semilogy(centres[inner], shares, label=MODELS[name], **style)
    ax.set(
        xlabel="difference of neighbouring pixels",
        ylabel="share",
        ylim=(1e-5, 1),
    )
    ax.legend(frameon=False, fontsize=8, loc="upper left")
    return figure


def all_figures(
    results: Results, pictures: Mapping[str, ArrayLike]
) -> dict[str, Figure]:
    return {
        "samples": sample_figure(pictures),
        "derivatives": histogram_figure(
            results, [*list(MODELS)[:5], "stage1"]
        ),
        "averages": average_figure(pictures),
    }
