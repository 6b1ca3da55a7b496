"""MNIST–SVHN with mismatched pairs: the paper's Table III and its controls."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mvtut.data.images import ImageSet, Split
from mvtut.data.mnist import load_mnist
from mvtut.data.svhn import load_svhn
from mvtut.devices import resolve_device, seeded
from mvtut.experiments import mismatch, runs
from mvtut.experiments.digit_settings import Settings
from mvtut.multiview import MMVAE, Pairs, evaluation, pair_by_class
from mvtut.multiview.best import DigitReader
from mvtut.multiview.fitting import Method, fit
from mvtut.multiview.judges import train_judges
from mvtut.multiview.recipes import digit_model, save_digit_model
from mvtut.training import History

Digits = tuple[ImageSet, ImageSet]  # MNIST, then SVHN
VIEWS = "mnist", "svhn"
SHOWN = 8  # mismatched pairs in a figure
BEYOND = {"best": mismatch.BEST, "supervised": mismatch.SUPERVISED}


@dataclass
class Outcome:
    results: dict[str, Any]  # as in results.json
    models: dict[Method, MMVAE]
    test: Pairs


def load_digits() -> Digits:
    return load_mnist(), load_svhn()


def make_pairs(
    data: Digits, settings: Settings, seed: int = 0
) -> tuple[Pairs, Pairs]:
    """The corrupted training and test pairs, which share no image."""

    def pairs(splits: list[Split], per_class: int, seed: int) -> Pairs:
        images = [split.images for split in splits]
        labels = [split.labels for split in splits]
        clean = pair_by_class(images, labels, per_class, seed)
        return clean.corrupt(settings.transitions, seed)

    return (
        pairs([d.train for d in data], settings.train_per_class, 2 * seed),
        pairs([d.test for d in data], settings.test_per_class, 2 * seed + 1),
    )


def train_method(
    method: Method,
    pairs: Pairs,
    settings: Settings,
    seed: int = 0,
    device: str | torch.device = "auto",
    path: Path | None = None,
) -> tuple[MMVAE, History]:
    """For one seed, all methods start from the same weights."""
    with seeded(seed):
        mean_digit = pairs[:2000].targets()[0].mean(0)
        model = digit_model(settings.design, mean_digit)
    history = fit(
        model.to(resolve_device(device)),
        pairs,
        method,
        settings.steps,
        settings.optimisation,
        seed=seed,
        settings=asdict(settings.design),
        path=path,
        progress=method,
    )
    return model, history


def classify(
    model: MMVAE, method: Method, train: Pairs, test: Pairs, settings: Settings
) -> dict[str, Any]:
    """A method's column of Table III, with the probe controls beside it."""
    shown = train[: settings.probe_size]
    probes = {}
    for name, pairs in ("clean", shown.restored()), ("corrupted", shown):
        svms = evaluation.fit_probes(model, pairs)
        opinions = evaluation.probabilities(model, svms, test)
        counts = evaluation.confusion(opinions, test.labels)
        right = opinions.argmax(2) == test.labels  # (M, N)
        probes[name] = evaluation.accuracies(counts, settings.affected) | {
            "alone": dict(zip(VIEWS, right.mean(1).tolist(), strict=True)),
            "confusion": counts.tolist(),
        }
    # The headline's SVMs are fitted on the method's own training inputs.
    own = probes["clean" if method == "cm1" else "corrupted"]
    return own | {"probes": probes}


def generate(
    model: MMVAE, judges: list[evaluation.Judge], test: Pairs, size: int
) -> dict[str, Any]:
    """How good the model is as a generator, on clean test pairs."""
    cross = evaluation.cross_coherence(model, judges, test[: 10 * size])
    return {
        "coherence": {
            "mnist_to_svhn": float(cross[0, 1]),
            "svhn_to_mnist": float(cross[1, 0]),
            "joint": evaluation.joint_coherence(model, judges, 10 * size),
        },
        "log_likelihood": evaluation.mean_log_likelihood(
            model, test[:size], k=size // 2
        ),
    }


def run(
    settings: Settings,
    seed: int = 0,
    device: str | torch.device = "auto",
    out: str | Path | None = None,
    data: Digits | None = None,
    best: bool = True,
) -> Outcome:
    """Train and evaluate each method, `best`, and its supervised twin."""
    data = data or load_digits()
    if settings.held_out == "validation":
        data = data[0].for_tuning(), data[1].for_tuning()
    sets = dict(zip(VIEWS, data, strict=True))
    variants = BEYOND if best else {}

    def trial(brief: runs.Run, steps: int) -> None:
        few = replace(settings, steps=steps)
        _, history = train_method("robust", train, few, device=brief.device)
        brief.seconds += history.seconds

    with runs.start(sets, settings, seed, device, out) as job:
        train, test = make_pairs(data, settings, seed)
        how = train, settings, seed, job.device
        job.announce(
            trial, settings.steps * (len(settings.methods) + 2 * best)
        )
        models, readers, curves = {}, {}, {}
        for method in settings.methods:
            path = runs.checkpoint_path(job.out, method)
            models[method], history = train_method(method, *how, path)
            curves[method] = {"curve": _curve(history)}
            job.seconds += history.seconds
        for name, variant in variants.items():
            path = runs.checkpoint_path(job.out, name)
            readers[name], history = mismatch.train_reader(variant, *how, path)
            job.seconds += history.seconds

        with job.evaluating() as metrics:
            for method, model in models.items():
                scores = classify(model, method, train, test, settings)
                metrics[method] = scores | curves[method]
            if settings.judge_steps:
                judges = train_judges(
                    train, settings.judge_steps, seed, job.device
                )
                accuracy = evaluation.judge_accuracy(judges, test, job.device)
                job.results["judges"] = dict(zip(VIEWS, accuracy, strict=True))
                for method, model in models.items():
                    with seeded(seed, job.device):
                        metrics[method] |= generate(
                            model, judges, test, settings.likelihood_size
                        )
            for name, reader in readers.items():
                metrics[name] = mismatch.assess(reader, train, test, settings)
            if job.out:
                _save(job.out, models, readers, settings, job.results["data"])
    return Outcome(job.results, models, test)


def _save(
    out: Path,
    models: dict[Method, MMVAE],
    readers: dict[str, DigitReader],
    settings: Settings,
    data: Any,
) -> None:
    for name, model in models.items():
        path = out / f"{name}.safetensors"
        save_digit_model(path, model, settings.design, method=name, data=data)
    for label, reader in readers.items():
        mismatch.save_reader(out / f"{label}.safetensors", reader, data=data)


def mismatches(outcome: Outcome) -> dict[str, dict[str, Any]]:
    """For Figs. 4 and 5: test pairs with that view alone swapped.

    The first pairs of each class are taken, without looking at the result.
    """
    examples = {}
    test = outcome.test
    for m, view in enumerate(VIEWS):
        only = test.swapped[:, m] & ~test.swapped[:, 1 - m]
        if not only.any():
            continue
        pool = test[only][: 50 * SHOWN]
        # Each item's rank within its class, so that classes take turns.
        rank = np.tril(pool.labels[:, None] == pool.labels).sum(1)
        first = np.lexsort((pool.labels, rank))[:SHOWN]
        pairs = pool[torch.from_numpy(first)]
        examples[view] = {
            "labels": pairs.labels,
            "inputs": pairs.inputs(),
            "reconstructions": {
                method: evaluation.cross_reconstructions(model, pairs.inputs())
                for method, model in outcome.models.items()
            },
        }
    return examples


def _curve(history: History) -> list[float]:
    """The mean training bound over 25 equal stretches of the run."""
    stretches = np.array_split(history.loss, min(25, len(history.loss)))
    return [round(-float(stretch.mean()), 2) for stretch in stretches]
