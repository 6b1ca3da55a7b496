"""Tables and figures of the face experiment, from its results."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from mvtut.display.figures import image_grid, image_rows, panels
from mvtut.display.results import Results, text_table

FILLS = {
    "mean": "The mean face",
    "gaussian": "Full-covariance Gaussian",
    "depth0": "The model's Gaussian",
    **{f"depth{n}": f"The slides' procedure, depth {n}" for n in range(1, 6)},
    "refined": "Gaussian with the learnt correction",
}
METHODS = {
    "pixels": "Linear on pixels",
    "svm": "RBF SVM on pixels",
    "gabor": "Gabor + PCA + linear",
    "sparse": "Sparse coding",
    "deep": "Linear on layer 1",
}
MARKERS = dict(zip(METHODS, "osD^v", strict=True))
REPAIRS = {
    "black": "left black",
    "gaussian": "Gaussian",
    "filled": "filled in",
}
# Ranzato and Hinton's accuracies, on the Toronto Face Dataset.
SLIDES = {
    "pixels": 0.715,
    "svm": 0.762,
    "gabor": 0.801,
    "sparse": 0.746,
    "deep": 0.825,
}


def average(scores: Mapping[str, float]) -> float:
    return float(np.mean(list(scores.values())))


def psnr_table(results: Results, name: str) -> list[list[str]]:
    """A header, then a row for each way to fill in."""
    rows = results["metrics"]["inpainting"][name]["psnr"]
    return [["PSNR (dB)", "mean", *rows["refined"]]] + [
        [FILLS[key], *(f"{x:.2f}" for x in (average(row), *row.values()))]
        for key, row in rows.items()
    ]


def accuracies(
    results: Results, protocol: str, method: str, repair: str
) -> dict[str, float]:
    """Under each occlusion."""
    occluded = results["metrics"]["recognition"]["occluded"]
    return {k: v[protocol][method][repair] for k, v in occluded.items()}


def occlusion_table(results: Results, protocol: str) -> list[list[str]]:
    occluded = results["metrics"]["recognition"]["occluded"]
    rows = [["Accuracy", "mean", *occluded]]
    for method, repairs in occluded["eyes"][protocol].items():
        for repair in repairs:
            row = accuracies(results, protocol, method, repair)
            cells = (f"{x:.3f}" for x in (average(row), *row.values()))
            rows.append([f"{METHODS[method]}, {REPAIRS[repair]}", *cells])
    return rows


def summary(results: Results) -> str:
    rows = psnr_table(results, "lfw") + psnr_table(results, "depth")
    if not results["metrics"]["recognition"]:
        return text_table(results, rows) + (
            "\n\nNo expressions were classified: that needs FER2013 or TFD. "
            "See `mvtut data`."
        )
    return text_table(results, rows + occlusion_table(results, "case1_all"))


def face_rows(rows: Mapping[str, ArrayLike]) -> Figure:
    """A labelled row for each batch of grey images (n, h, w)."""
    count = len(np.asarray(next(iter(rows.values()))))
    figure, ax = panels(height=0.3 + 6.3 / count * len(rows))
    figure.set_layout_engine("compressed")
    planes = {name: np.asarray(x)[:, None] for name, x in rows.items()}
    image_rows(ax, planes)
    return figure


def label_figure(results: Results) -> Figure:
    figure, ax = panels(height=3.2)
    for method, curve in results["metrics"]["recognition"]["clean"].items():
        counts = list(map(int, curve))
        style = {"marker": MARKERS[method], "label": METHODS[method]}
        ax.semilogx(counts, list(curve.values()), **style)
    ax.set(xlabel="labelled faces", ylabel="accuracy on clean faces")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def occlusion_figure(results: Results, protocol: str) -> Figure:
    figure, axes = panels(2, 3.7, sharey=True)
    for ax, repair in zip(axes, ("black", "filled"), strict=True):
        for k, (method, title) in enumerate(METHODS.items()):
            row = accuracies(results, protocol, method, repair)
            places = (
                np.arange(len(row)) + (k - 2) / 8
            )  # so that none is hidden
            ax.plot(
                places, list(row.values()), MARKERS[method], label=title, ms=5
            )
        ax.set_xticks(range(len(row)), list(row))
        ax.set(title=f"hole {REPAIRS[repair]}", ylim=(0.1, 0.55))
        ax.tick_params("x", labelrotation=45)
        ax.grid(axis="y", alpha=0.3)
    axes[0].set_ylabel("accuracy")
    handles = axes[0].get_lines()
    figure.legend(
        handles=handles, loc="outside upper center", ncols=3, frameon=False
    )
    return figure


def all_figures(
    results: Results, pictures: Mapping[str, ArrayLike]
) -> dict[str, Figure]:
    samples, ax = panels(height=2.1)
    image_grid(ax, np.asarray(pictures["samples"])[:, None], 8)
    restored = {k: v for k, v in pictures.items() if k != "samples"}
    figures = {"samples": samples, "restored": face_rows(restored)}
    if results["metrics"]["recognition"]:
        figures["labels"] = label_figure(results)
        for case in "case1", "case2":
            figures[case] = occlusion_figure(results, case)
    return figures
