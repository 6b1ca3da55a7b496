"""Beyond the paper on MNIST–SVHN: train a `Variant`, and score it."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor

from mvtut import checkpoint
from mvtut.devices import device_of, resolve_device, seeded
from mvtut.experiments.digit_settings import Settings, swaps_at
from mvtut.multiview import Pairs, evaluation, swap_matrix
from mvtut.multiview.best import DigitReader, Variant, fit_reader
from mvtut.multiview.calibration import reliability
from mvtut.multiview.posteriors import side_by_side
from mvtut.training import History

BEST = Variant()
SUPERVISED = Variant(alarm=False, agreement=False, objective="supervised")


def random_swaps(rate: float) -> list[Any]:
    """Each view shows a digit of any class, at `rate`."""
    return [((1 - rate) * np.eye(10) + rate / 10).tolist()] * 2


# Test corruptions unlike the one that training assumes.
SHIFTS: dict[str, list[Any]] = {
    "none": swaps_at(0.0),
    "twice as often": swaps_at(0.6),
    "other classes": [
        swap_matrix([(0, 6), (4, 9)], 0.3),
        swap_matrix([(3, 5), (2, 8)], 0.3),
    ],
    "at random": random_swaps(0.15),
}


class Reading(NamedTuple):
    latents: NDArray  # (N, L): the mean of q(z | x)
    alarm: NDArray  # (N, 4): no swap, MNIST, SVHN, both
    agreement: NDArray  # (N,): a log ratio


def train_reader(
    variant: Variant,
    pairs: Pairs,
    settings: Settings,
    seed: int = 0,
    device: str | torch.device = "auto",
    path: Path | None = None,
) -> tuple[DigitReader, History]:
    """Twice the paper's methods' steps, since a step here costs about half."""
    with seeded(seed):
        reader = DigitReader(variant, pairs[:2000].targets()[0].mean(0))
    history = fit_reader(
        reader.to(resolve_device(device)),
        pairs,
        2 * settings.steps,
        settings.optimisation.batch_size,
        seed,
        settings=asdict(variant),
        path=path,
        progress=variant.objective if variant != BEST else "best",
    )
    reader.agreement.remember(*_encode(reader, pairs[:256]))
    return reader, history


def _encode(reader: DigitReader, pairs: Pairs) -> tuple[list[Tensor], Tensor]:
    """Items share images, so each image is encoded once."""
    device, codes = device_of(reader), []
    for m, view in enumerate(pairs.views):
        rows, back = pairs.shown[:, m].unique(return_inverse=True)
        encoder = reader.vae.encoders[m]
        codes.append(evaluation.in_batches(encoder, view[rows], device)[back])
    present = torch.ones(2, len(pairs), dtype=torch.bool, device=device)
    return [code.to(device) for code in codes], present


@torch.no_grad()
def read(reader: DigitReader, pairs: Pairs) -> Reading:
    codes, present = _encode(reader, pairs)
    parts = []
    for rows in torch.arange(len(pairs)).split(2048):
        given = [code[rows] for code in codes], present[:, rows]
        parts.append(
            (
                reader.vae.combine(*given).mean.mean(0),
                reader.alarm(side_by_side(*given)).softmax(1),
                reader.agreement(*given).mean(0),
            )
        )
    return Reading(
        *(torch.cat(p).cpu().numpy() for p in zip(*parts, strict=True))
    )


def assess(
    reader: DigitReader,
    train: Pairs,
    test: Pairs,
    settings: Settings,
    shifts: Mapping[str, list[Any]] | None = None,
) -> dict[str, Any]:
    """Accuracy from a probe on the latent, and how well swaps are seen."""
    if reader.variant.objective == "supervised":
        classify = _first_ten
    else:
        shown = train[: settings.probe_size]
        probe = make_pipeline(
            StandardScaler(), LogisticRegression(max_iter=500)
        )
        classify = probe.fit(read(reader, shown).latents, shown.labels).predict

    def on(pairs: Pairs) -> dict[str, Any]:
        reading = read(reader, pairs)
        guesses = classify(reading.latents)
        counts = confusion_matrix(pairs.labels, guesses, labels=range(10))
        scores = evaluation.accuracies(counts, settings.affected)
        return scores | _detection(reader.variant, reading, pairs)

    few = test[: len(test) // 10]
    shifted = {
        name: on(few.corrupt(matrices, seed=1))
        for name, matrices in (shifts or {}).items()
    }
    for scores in shifted.values():
        scores.pop("calibration", None)
    return on(test) | ({"shifted": shifted} if shifted else {})


def _first_ten(latents: NDArray) -> NDArray:
    return latents[:, :10].argmax(1)


def _detection(variant: Variant, reading: Reading, pairs: Pairs) -> dict:
    which = (pairs.swapped[:, 0] + 2 * pairs.swapped[:, 1]).numpy()
    bad, scores = which > 0, {}
    if bad.all() or not bad.any():
        return {}
    if variant.alarm:
        p = 1 - reading.alarm[:, 0]
        named = 1 + reading.alarm[bad, 1:].argmax(1)
        scores = {
            "auroc": float(roc_auc_score(bad, p)),
            "odd_view": float((named == which[bad]).mean()),
            "calibration": reliability(p, bad),
        }
    if variant.agreement:
        auroc = roc_auc_score(bad, -reading.agreement)
        scores["agreement_auroc"] = float(auroc)
    return scores


def save_reader(path: str | Path, reader: DigitReader, **notes: Any) -> None:
    info = {"variant": asdict(reader.variant), **notes}
    checkpoint.save(path, "digit reader", reader.state_dict(), info)


def load_reader(path: str | Path) -> DigitReader:
    """The `best` or `supervised` model that `mvtut run digits` wrote."""
    return checkpoint.rebuild(
        path,
        "digit reader",
        lambda info: DigitReader(Variant(**info["variant"])),
    )
