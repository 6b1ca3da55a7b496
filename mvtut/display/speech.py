"""Tables and figures of the speech experiment, from its results."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure
from numpy.typing import NDArray

from mvtut.display.figures import GREY, panels
from mvtut.display.results import Results, collect, spread, text_table
from mvtut.speech.frontend import FILTERS, HOP, RATE

SHOWN = 170  # frames; more would crowd the labels
SYSTEMS = {
    "gmm_hmm": "GMM-HMM on MFCCs",
    "random": "The network, from random weights",
    "grbm": "Pretrained, with a Gaussian RBM first",
    "deep": "Pretrained, with a gated MRF first",
}


def error_rows(runs: Sequence[Results]) -> list[list[str]]:
    return [
        [title, spread(collect(runs, "per", name))]
        for name, title in SYSTEMS.items()
        if name in runs[0]["metrics"]["per"]
    ]


def summary(results: Results) -> str:
    rows = [["System", "Phone error rate"], *error_rows([results])]
    return text_table(results, rows) + (
        "\n\nThe slides' 0.205 needs the full corpus, at paper scale."
    )


def spectrogram_figure(
    bank: NDArray, rows: Mapping[str, Sequence[tuple[str, float]]]
) -> Figure:
    """The filter bank, over rows of phones that each have a first frame."""
    figure, (top, bottom) = panels(
        1, 3.6, 2, sharex=True, height_ratios=[3, 2]
    )
    second = HOP / RATE
    bank = bank[:SHOWN]
    end = len(bank) * second
    extent = 0, end, 0, FILTERS
    top.imshow(
        bank.T[:FILTERS], "magma", aspect="auto", origin="lower", extent=extent
    )
    top.set_ylabel("filter, low to high")
    for y, phones in enumerate(rows.values()):
        phones = [pair for pair in phones if pair[1] < SHOWN]
        starts = [frame * second for _, frame in phones]
        bottom.vlines(starts, y - 0.4, y + 0.4, GREY, lw=0.5)
        for (phone, _), a, b in zip(
            phones, starts, [*starts[1:], end], strict=True
        ):
            style = {"size": 9, "rotation": 90, "ha": "center", "va": "center"}
            bottom.text((a + b) / 2, y, phone, **style)
    bottom.set_yticks(range(len(rows)), list(rows))
    bottom.set(xlabel="seconds", ylim=(len(rows) - 0.5, -0.5))
    return figure
