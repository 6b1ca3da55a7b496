"""Measures of a trained multi-view VAE: accuracy, coherence, likelihood."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix
from torch import Tensor

from mvtut.devices import autocast, device_of, precision_for
from mvtut.errors import InputError
from mvtut.multiview.model import MMVAE
from mvtut.multiview.objectives import log_likelihood
from mvtut.multiview.pairs import Pairs, as_float
from mvtut.multiview.probes import PairwiseSVM

Judge = Callable[[Tensor], Tensor]  # from a batch of one view to class scores


@torch.no_grad()
def in_batches(
    function: Callable[[Tensor], Tensor], x: Tensor, device: torch.device
) -> Tensor:
    """`function` of each row of x, with little memory, back on the CPU."""
    with autocast(device, precision_for([x])):
        parts = [function(as_float(p).to(device)) for p in x.split(256)]
    return torch.cat(parts).float().cpu()


def latents(model: MMVAE, m: int, x: Tensor) -> NDArray:
    """The mean of expert m for each row of x: (n, L)."""
    return in_batches(
        lambda part: model.expert(m, part).mean, x, device_of(model)
    ).numpy()


def fit_probes(model: MMVAE, pairs: Pairs) -> list[PairwiseSVM]:
    """An SVM for each view, from what it shows to the item's true class."""
    if absent := set(pairs.classes[0].tolist()) - set(pairs.labels.tolist()):
        raise InputError(f"The probes' pairs have no class {min(absent)}.")
    return [
        PairwiseSVM().fit(
            latents(model, m, view[pairs.shown[:, m]]), pairs.labels
        )
        for m, view in enumerate(pairs.views)
    ]


def probabilities(
    model: MMVAE, probes: Sequence[PairwiseSVM], pairs: Pairs
) -> NDArray:
    """Each view's class probabilities for each item: (M, N, classes)."""
    opinions = []
    for m, view in enumerate(pairs.views):
        # Items share images, so classify each image once.
        rows, back = pairs.shown[:, m].cpu().unique(return_inverse=True)
        z = latents(model, m, view[rows])
        opinions.append(probes[m].predict_proba(z)[back.numpy()])
    return np.stack(opinions)


def confusion(opinions: NDArray, labels: NDArray) -> NDArray:
    """Counts of (true, predicted) class, from the views' mean opinion."""
    classes = np.arange(opinions.shape[-1])
    return confusion_matrix(labels, opinions.mean(0).argmax(1), labels=classes)


def accuracies(counts: NDArray, affected: NDArray) -> dict[str, float | None]:
    """Table III's three rows. A group without items has no accuracy.

    >>> accuracies(np.array([[3, 1], [0, 4]]), np.array([True, False]))
    {'affected': 0.75, 'unaffected': 1.0, 'average': 0.875}
    """

    def share(classes: NDArray | slice) -> float | None:
        total = counts[classes].sum()
        right = counts.diagonal()[classes].sum()
        return float(right / total) if total else None

    return {
        "affected": share(affected),
        "unaffected": share(~affected),
        "average": share(slice(None)),
    }


def translate(model: MMVAE, source: int, target: int, x: Tensor) -> Tensor:
    """View `target`, decoded from the mean of the expert that sees x."""
    return in_batches(
        lambda part: model.decode(target, model.expert(source, part).mean),
        x,
        device_of(model),
    )


def cross_reconstructions(
    model: MMVAE, views: Sequence[Tensor]
) -> list[list[Tensor]]:
    """Every view from every expert, indexed [source][target]."""
    return [
        [translate(model, source, target, x) for target in range(len(views))]
        for source, x in enumerate(views)
    ]


def judge_accuracy(
    judges: Sequence[Judge], pairs: Pairs, device: torch.device
) -> list[float]:
    """Each judge's accuracy on its real view, to set coherence against."""
    shares = []
    for m, view in enumerate(pairs.views):
        verdicts = in_batches(judges[m], view, device).argmax(1).numpy()
        shares.append(float((verdicts == pairs.classes[m]).mean()))
    return shares


def _verdicts(model: MMVAE, judges: Sequence[Judge], z: Tensor) -> Tensor:
    """The class that each judge sees in its view of z: (M, n)."""

    def scores(m: int, part: Tensor) -> Tensor:
        return judges[m](model.decode(m, part))

    return torch.stack(
        [
            in_batches(partial(scores, m), z, device_of(model)).argmax(1)
            for m in range(len(judges))
        ]
    )


def cross_coherence(
    model: MMVAE, judges: Sequence[Judge], pairs: Pairs
) -> NDArray:
    """How often a sample of one expert decodes to the right class.

    Indexed [source, target]. The experts see the clean views.
    """

    def sample(m: int, part: Tensor) -> Tensor:
        return model.expert(m, part).sample()

    table = []
    for m, x in enumerate(pairs.targets()):
        z = in_batches(partial(sample, m), x, device_of(model))
        right = _verdicts(model, judges, z).numpy() == pairs.labels
        table.append(right.mean(1))
    return np.array(table)


def joint_coherence(model: MMVAE, judges: Sequence[Judge], n: int) -> float:
    """How often all views decoded from a prior sample show one class."""
    verdicts = _verdicts(model, judges, model.latent.prior().sample((n,)))
    return (verdicts == verdicts[0]).all(0).float().mean().item()


def mean_log_likelihood(model: MMVAE, pairs: Pairs, k: int) -> float:
    """log p(clean views) in nats an item, with K samples of each expert."""
    device = device_of(model)
    values = []
    for rows in torch.arange(len(pairs)).split(128):
        views = [x.to(device) for x in pairs[rows].targets()]
        with autocast(device, precision_for(pairs.views)):
            values.append(log_likelihood(model, views, k=k))
    return torch.cat(values).mean().item()
