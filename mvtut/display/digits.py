"""Tables and figures of the MNIST–SVHN experiment, from its results."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from mvtut.display.figures import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    image_rows,
    panels,
)
from mvtut.display.results import (
    Results,
    collect,
    spread,
    text_table,
)

NAMES = {"cm1": "CM1", "cm2": "CM2", "robust": "Robust"}
COLOURS = {"cm1": BLUE, "cm2": ORANGE, "robust": GREEN}
ROLES = {
    "cm1": "clean → clean",
    "cm2": "corrupted → corrupted",
    "robust": "corrupted → clean",
}
GROUPS = {
    "affected": "Affected classes",
    "unaffected": "Unaffected classes",
    "average": "All classes",
}
# Table III of Nishikawa, Harakawa and Iwahashi.
PAPER = {
    "cm1": {"affected": 0.810, "unaffected": 0.972, "average": 0.843},
    "cm2": {"affected": 0.811, "unaffected": 0.982, "average": 0.846},
    "robust": {"affected": 0.916, "unaffected": 0.978, "average": 0.928},
}


def _methods(results: Results) -> list[str]:
    """Those of the paper's three that the run has."""
    return [name for name in results["metrics"] if name in NAMES]


def accuracy_rows(runs: Sequence[Results]) -> list[list[str]]:
    """Table III, with a column for each method."""
    return [
        [title, *(spread(collect(runs, m, group)) for m in _methods(runs[0]))]
        for group, title in GROUPS.items()
    ]


def control_rows(runs: Sequence[Results]) -> list[list[str]]:
    """Accuracy on all classes when all methods get the same kind of probe."""
    return [
        [f"All, SVMs fitted on {probe} pairs"]
        + [
            spread(collect(runs, method, "probes", probe, "average"))
            for method in _methods(runs[0])
        ]
        for probe in ("clean", "corrupted")
    ]


def summary(results: Results) -> str:
    """Table III and its controls, as plain text."""
    methods = _methods(results)
    rows = [
        ["Accuracy on corrupted test pairs", *(NAMES[m] for m in methods)],
        *accuracy_rows([results]),
        *control_rows([results]),
        ["All, in the paper", *(f"{PAPER[m]['average']}" for m in methods)],
    ]
    text = text_table(results, rows)
    if best := results["metrics"].get("best"):
        text += (
            f"\n\nBeyond the paper, `best` scores {best['average']:.3f}, and "
            "its network trained on the labels "
            f"{results['metrics']['supervised']['average']:.3f}."
        )
    return text


def class_matrix(
    ax: Axes, shares: ArrayLike, title: str, columns: str
) -> None:
    """A matrix whose rows sum to 1, with entries from 2 % up in percent."""
    matrix = np.asarray(shares)
    ax.imshow(np.sqrt(matrix), cmap="Blues", vmin=0, vmax=1)
    for (i, j), share in np.ndenumerate(matrix):
        if share >= 0.02:
            colour = "white" if share > 0.35 else "black"
            text = f"{100 * share:.0f}"
            ax.text(j, i, text, c=colour, size=7, ha="center", va="center")
    ticks = range(len(matrix))
    ax.set(title=title, xlabel=columns, xticks=ticks, yticks=ticks)
    ax.set_ylabel("true class" if ax is ax.figure.axes[0] else "")
    ax.tick_params(length=0, labelsize=8)


def transition_figure(matrices: Sequence[ArrayLike]) -> Figure:
    """Fig. 3."""
    figure, axes = panels(2, 3.2)
    for ax, matrix, name in zip(
        axes, matrices, ("MNIST", "SVHN"), strict=True
    ):
        class_matrix(ax, matrix, f"{name} (%)", "class shown")
    return figure


def confusion_figure(runs: Sequence[Results]) -> Figure:
    """Fig. 6, pooled over the runs."""
    methods = _methods(runs[0])
    figure, axes = panels(len(methods), 2.9, squeeze=False)
    for ax, method in zip(axes[0], methods, strict=True):
        counts = np.sum(collect(runs, method, "confusion"), axis=0)
        shares = counts / counts.sum(1, keepdims=True)
        class_matrix(ax, shares, f"{NAMES[method]} (%)", "predicted class")
    return figure


def stretch(images: ArrayLike) -> NDArray:
    """Each of (n, channels, h, w) in grey, spread over the range 0 to 1."""
    grey = np.asarray(images).mean(1, keepdims=True)
    low, high = np.percentile(grey, [1, 99], axis=(1, 2, 3), keepdims=True)
    return (grey - low) / (high - low + 1e-9)


def accuracy_figure(runs: Sequence[Results]) -> Figure:
    """Our accuracy on all classes, for each seed, beside the paper's."""
    figure, ax = panels(height=2.3)
    for row, method in enumerate(NAMES):
        ours = collect(runs, method, "average")
        ax.plot(ours, [row] * len(ours), "o", c=COLOURS[method], ms=8)
        ax.plot(PAPER[method]["average"], row, "k|", ms=16, mew=2)
    ax.plot([], "o", c=GREY, label="ours, a dot for each seed")
    ax.plot([], "k|", ms=10, mew=2, label="the paper")
    ax.set_yticks(range(3), [f"{NAMES[m]}: {ROLES[m]}" for m in NAMES])
    ax.set(xlabel="accuracy on corrupted test pairs", xlim=(0.82, 1))
    ax.set_ylim(2.6, -0.6)
    ax.legend(frameon=False, loc="upper right")
    return figure


def reconstruction_figure(example: Results) -> Figure:
    """Figs. 4 and 5: both views as decoded from each expert."""
    figure, axes = panels(2, 3.4)
    for source, name in enumerate(("MNIST", "SVHN")):
        rows = {"input": example["inputs"][source]}
        for target, view in enumerate(("MNIST", "SVHN")):
            for method, images in example["reconstructions"].items():
                rows[f"{view}, {NAMES[method]}"] = images[source][target]
        image_rows(axes[source], rows, example["labels"])
        axes[source].set_title(f"From the {name} expert\ntrue class", size=10)
    axes[1].set_yticks([])
    return figure


def all_figures(
    results: Results, examples: Mapping[str, Results]
) -> dict[str, Figure]:
    figures = {
        "transitions": transition_figure(results["settings"]["transitions"]),
        "confusion": confusion_figure([results]),
    }
    for view, example in examples.items():
        figures[f"swapped-{view}"] = reconstruction_figure(example)
    return figures
