"""Train a multi-view VAE on pairs, by one of the paper's three methods."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

import torch
from torch import Tensor

from mvtut import compiling
from mvtut.checkpoint import fingerprint
from mvtut.devices import device_of, precision_for
from mvtut.errors import InputError
from mvtut.multiview.augmentation import jitter
from mvtut.multiview.likelihoods import Bernoulli
from mvtut.multiview.model import MMVAE, Views, count_items
from mvtut.multiview.objectives import Gradient, bound
from mvtut.multiview.pairs import Pairs
from mvtut.processes import portion
from mvtut.training import (
    History,
    ShuffledRows,
    amsgrad,
    train,
    warm_up_and_decay,
)

Method = Literal["cm1", "cm2", "robust"]
METHODS: tuple[Method, ...] = ("cm1", "cm2", "robust")


@dataclass(frozen=True)
class Optimisation:
    """How the bound is climbed. The defaults are the paper's values."""

    k: int = 30
    batch_size: int = 128
    learning_rate: float = 1e-3
    decay: bool = False  # warm the learning rate up, then lower it to 0
    jitter: float = 0.0  # random affine distortion of image inputs
    gradient: Gradient = "resampled"


def roles(method: Method, pairs: Pairs) -> tuple[Pairs, Pairs]:
    """What the encoders see, and what the decoders must reproduce."""
    clean = pairs.restored()
    match method:
        case "cm1":
            return clean, clean
        case "cm2":
            return pairs, pairs
        case "robust":
            return pairs, clean
    raise InputError(f"The method is cm1, cm2 or robust, not '{method}'.")


def fit(
    model: MMVAE,
    pairs: Pairs,
    method: Method,
    steps: int,
    how: Optimisation,
    *,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    **loop: Any,
) -> History:
    """Maximise Eq. 4 with AMSGrad. `loop` goes to `mvtut.training.train`."""
    settings = {"method": method, **asdict(how), **(settings or {})}
    if loop.get("path"):
        # What defines the objective, but is not among the weights.
        parts = *model.likelihoods, model.latent
        settings["distributions"] = " ".join(map(repr, parts))
        settings["data"] = fingerprint(
            [*pairs.views, pairs.clean, pairs.shown]
        )
    device = device_of(model)
    loop.setdefault("precision", precision_for(pairs.views))
    loop["compiled"] = compiling.chosen(loop.get("compiled"), device, steps)
    count_items(pairs[:1].inputs(), len(model.encoders))
    for m, view in enumerate(pairs.views):
        unit = view.dtype == torch.uint8 or 0 <= view.min() <= view.max() <= 1
        if isinstance(model.likelihoods[m], Bernoulli) and not unit:
            raise InputError(
                f"View {m} has a Bernoulli likelihood, and so needs values "
                "from 0 to 1."
            )
    seen, wanted = roles(method, pairs.to(device))
    order = ShuffledRows(len(pairs), how.batch_size, seed, device)

    def batch(step: int) -> tuple[Views, Views]:
        rows = portion(order(step))
        inputs = [
            jitter(x, how.jitter) if how.jitter and x.ndim == 4 else x
            for x in seen[rows].inputs()
        ]
        return inputs, wanted[rows].inputs()

    def loss(views: tuple[Views, Views]) -> Tensor:
        return -bound(model, *views, how.k, how.gradient).mean()

    return train(
        model,
        batch,
        loss,
        amsgrad(model, how.learning_rate),
        steps,
        schedule=warm_up_and_decay if how.decay else None,
        seed=seed,
        settings=settings,
        **loop,
    )
