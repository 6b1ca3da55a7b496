"""Fit an `Inspector` to rows of which some, unknown, may be mismatched."""

import logging
from copy import deepcopy
from typing import cast

import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from mvtut.devices import seeded
from mvtut.errors import InputError
from mvtut.multiview.agreement import CROWD, judgeable
from mvtut.multiview.calibration import Calibration
from mvtut.multiview.correlation import Components
from mvtut.multiview.inspector import Inspector, presence
from mvtut.multiview.screening import TRIALS, Screen, screen, with_swaps
from mvtut.training import ShuffledRows, train

MIN_ROWS = 20
SCREENED = 10_000  # rows; with more, a network cannot memorise the wrong ones
BATCH, CHECK_EVERY, PATIENCE = 128, 50, 4


class EarlyStop:
    """Keeps the running average of the weights that did best on held rows."""

    def __init__(
        self, model: Inspector, views: list[Tensor], labels: Tensor, last: int
    ) -> None:
        self.last = last
        self.model, self.views, self.labels = model, views, labels
        self.average = AveragedModel(
            model, multi_avg_fn=get_ema_multi_avg_fn(0.85)
        ).eval()
        self.best, self.step = float("inf"), 0
        self.weights = deepcopy(model.state_dict())

    @torch.no_grad()
    def cost(self) -> float:
        model = cast(Inspector, self.average.module)
        rows = torch.arange(len(self.labels), device=self.labels.device)
        batches = rows.tensor_split(1 + len(rows) // (2 * BATCH))
        with seeded(0, self.labels.device):  # the same swaps at each check
            return sum(
                model.loss([x[r] for x in self.views], self.labels[r]).item()
                for r in batches * max(1, 4 // len(batches))
            )

    def __call__(self, step: int) -> bool:
        always = step < 10 or step == self.last
        if step % 10 == 0 or always:
            self.average.update_parameters(self.model)
        if step % CHECK_EVERY and not always:
            return False
        if (cost := self.cost()) < self.best:
            self.best, self.step = cost, step
            self.weights = deepcopy(self.average.module.state_dict())
        return step - self.step >= max(PATIENCE * CHECK_EVERY, self.step // 5)


def fit_inspector(
    model: Inspector,
    views: list[Tensor],
    labels: Tensor,
    most_steps: int | None,
    device: torch.device,
    seed: int,
    verbose: bool,
) -> int:
    """Screen, train, calibrate. Returns the steps of the best network."""
    present = presence(views)
    whole = judgeable(present).any(0)
    if whole.sum() < MIN_ROWS:
        raise InputError(
            f"Only {int(whole.sum())} rows have two views or more, and "
            f"fitting needs {MIN_ROWS}."
        )
    order = whole.nonzero()[:, 0][torch.randperm(int(whole.sum()))]
    some = order[:SCREENED]
    witness = model.correlation
    for components, x in zip(witness.components, views, strict=True):
        cast(Components, components).fit(x[some])
    trial = Screen(
        witness, witness.reduce([x[some] for x in views]), present[:, some]
    )
    trust, ridge, first = screen(trial)

    count = min(2_000, max(8, len(order) * 15 // 100))
    held = order[:count]
    usable = present.any(0)
    # The worse half is kept in any case: the witness may be the one at fault.
    usable[some[trust < min(0.5, trust.median().item())]] = False
    trusted = held[usable[held]] if usable[held].sum() > 1 else held
    usable[held] = False
    rows = usable.nonzero()[:, 0]
    steps = _train(
        model, views, labels, rows, trusted, most_steps, device, seed, verbose
    )

    with torch.no_grad():
        crowd = [x[rows[torch.randperm(len(rows))[:CROWD]]] for x in views]
        model.agreement.remember(model.vae.encode(crowd)[0], presence(crowd))
        # Neither witness may have seen the rows that calibrate it.
        witness.fit(trial.whole[count:], trust[count:], ridge)
        trials, here, origin = with_swaps(
            [x[held] for x in views], present[:, held], max(TRIALS, count)
        )
        scores = torch.cat(
            [
                model.scores([x[r] for x in trials], here[:, r])
                for r in torch.arange(len(origin)).split(2048)
            ]
        )
    _calibrate(
        model.calibration, first, (scores, judgeable(here).T, origin), count
    )
    witness.fit(trial.whole, trust, ridge)
    model.requires_grad_(False)
    return steps


def _calibrate(
    final: Calibration,
    first: Calibration,
    trials: tuple[Tensor, Tensor, Tensor],
    rows: int,
) -> None:
    """On a few held `rows`, which must not overrule screening's `first`."""
    final.requires_grad_(True).extend(first)
    shares = trials[2].bincount() / len(trials[2])
    guessing = torch.special.entr(shares).sum().item()
    cost = final.fit(*trials, hold=5 / rows) / guessing
    if cost < 0.7:  # the network may see mismatches that screening missed
        final.rate.data.clamp_(min=first.rate.item())
        return
    # Where swaps are faint, any share of mismatches would fit these rows.
    final.extend(first)
    final.rate.requires_grad_(False).clamp_(max=-3.0 if cost > 0.98 else 0.0)
    final.fit(*trials, hold=5 / rows)
    if cost > 0.98:
        logging.getLogger("mvtut").warning(
            "Swaps that were made on purpose could hardly be seen. Either the "
            "views share little, or nearly all rows are wrongly paired."
        )


def _train(
    model: Inspector,
    views: list[Tensor],
    labels: Tensor,
    rows: Tensor,
    held: Tensor,
    most_steps: int | None,
    device: torch.device,
    seed: int,
    verbose: bool,
) -> int:
    networks = torch.nn.ModuleList(
        [model.vae, model.agreement, model.classifier]
    )
    networks.to(device)  # the witness's float64 stays on the CPU
    views, labels = [x.to(device) for x in views], labels.to(device)
    rows, order = rows.to(device), ShuffledRows(len(rows), BATCH, seed, device)
    steps = most_steps or min(10_000, max(1_200, len(rows) // 4))
    stop = EarlyStop(model, [x[held] for x in views], labels[held], steps)
    train(
        networks,
        lambda step: rows[order(step)],
        lambda batch: model.loss([x[batch] for x in views], labels[batch]),
        torch.optim.AdamW(networks.parameters(), 3e-3, fused=True),
        steps,
        seed=seed,
        progress="fitting" if verbose else None,
        stop=stop,
    )
    model.cpu().eval().load_state_dict(stop.weights)
    return stop.step
