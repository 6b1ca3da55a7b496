"""Run a `Learner` in the training loop: its batches, optimiser and chains."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from mvtut import compiling
from mvtut.checkpoint import fingerprint
from mvtut.devices import Precision, autocast, device_of, seeded
from mvtut.energy.fpcd import Learner, Learning
from mvtut.energy.gated import GatedEnergy
from mvtut.energy.hmc import Energy, leapfrog
from mvtut.energy.pooling import MatrixPooling
from mvtut.energy.rbm import BinaryRBM, flip
from mvtut.errors import InputError
from mvtut.processes import portion
from mvtut.training import ShuffledRows, train, warm_up_and_decay


def fit(
    model: Energy,
    data: Tensor | Callable[[int], Tensor],
    steps: int,
    how: Learning | None = None,
    *,
    noise: Tensor | None = None,
    watch: Callable[[int, Learner], object] | None = None,
    seed: int = 0,
    precision: Precision = "auto",
    compiled: bool | None = None,
    settings: Mapping[str, Any] | None = None,
    **loop: Any,
) -> Learner:
    """Train `model` on the rows of `data`, on the model's device.

    Args:
        data: all rows, or a function from the step to a batch of them.
        noise: standard deviations (D,) of noise to add to each batch.
        watch: called with the step and the learner before each step.
        precision: of a binary RBM. Real inputs always get float32 energies.
        compiled: whether the loss and HMC's trajectory go through
            torch.compile. By default they do in long runs on CUDA.
        loop: goes to `mvtut.training.train`.
    """
    how, source = how or Learning(), data
    device, like = device_of(model), next(model.parameters())
    settings = {**asdict(how), **(settings or {})}
    if callable(data):
        with seeded(seed, device):
            data = data(0)  # stands for the rest in the checks below
    elif loop.get("path"):  # a drawn batch's last bits depend on the machine
        given = [data] if noise is None else [data, noise]
        settings["data"] = fingerprint(given)
    settings["normalised"] = any(  # it is not among the weights
        getattr(part, "normalised", False) for part in model.modules()
    )
    data = check_rows(data, model).to(like)
    noise = None if noise is None else noise.to(like)
    order = ShuffledRows(len(data), how.batch_size, seed, device)
    precision = precision if isinstance(model, BinaryRBM) else "float32"
    with seeded(seed + 1, device):
        chains = _first_chains(model, data, how.batch_size)
    learner = Learner(model, chains, how, max(steps, 0)).to(device)
    updates = _Updates(learner, steps)
    compiled = compiling.chosen(compiled, device, steps)
    if compiled and learner.hmc:
        learner.hmc.leapfrog = compiling.fused(leapfrog, device)

    def batch(step: int) -> tuple[Tensor, Tensor]:
        updates.step = step
        if watch:
            watch(step, learner)
        x = source(step).to(like) if callable(source) else data[order(step)]
        x = portion(x)
        if noise is not None:
            x = x + noise * torch.randn_like(x)
        with autocast(device, precision):
            return x, learner.sample(x)

    learner.seconds = train(
        learner,
        batch,
        lambda both: learner.loss(*both),
        updates.optimizer,
        steps,
        schedule=warm_up_and_decay,
        seed=seed,
        precision=precision,
        compiled=compiled,
        settings=settings,
        **loop,
    ).seconds
    if learner.hmc:  # each other number of chains would be compiled anew
        learner.hmc.leapfrog = leapfrog
    return learner


def _first_chains(model: Energy, data: Tensor, count: int) -> Tensor:
    if isinstance(model, BinaryRBM):
        return flip(data.mean(0).expand(count, -1))
    return data.new_empty(count, data.shape[1]).normal_()


class _Updates:
    """Adam, and what must happen before and after each of its steps."""

    def __init__(self, learner: Learner, steps: int) -> None:
        self.learner, self.step, self.steps = learner, 0, steps
        model, rate = learner.model, learner.how.learning_rate
        self.pools = [
            m.P for m in model.modules() if isinstance(m, MatrixPooling)
        ]
        others = [p for p in model.parameters() if p not in set(self.pools)]
        slower: dict[str, Any] = {"params": self.pools, "lr": rate / 20}
        self.optimizer = torch.optim.Adam(
            [{"params": others}, slower],
            rate,
            betas=(0.5, 0.99),  # momentum would outrun the slower chains
            fused=True,
        )
        self.optimizer.register_step_pre_hook(self.before)
        self.optimizer.register_step_post_hook(self.after)

    def before(self, _: Optimizer, *__: object) -> None:
        self.learner.note(self.step)
        if self.step < self.steps / 3:  # until the filters mean something
            for P in self.pools:
                P.grad = None

    def after(self, _: Optimizer, *__: object) -> None:
        model, done = self.learner.model, self.step + 1
        # Confining costs about as much as a step, so it is not done at each.
        if isinstance(model, GatedEnergy) and (self.steps - done) % 10 == 0:
            model.confine()
        # Fast weights bias the chains, so they fade out toward the end.
        self.learner.after_update(fade=1 - done / self.steps)


def check_rows(data: Tensor, model: Energy) -> Tensor:
    """Refuse data that `model` cannot be trained on."""
    width = getattr(model, "inputs", None)
    if data.ndim != 2 or not len(data) or width not in (None, data.shape[1]):
        raise InputError(
            f"The data have shape {tuple(data.shape)}, but the model needs "
            f"(rows, {width or 'columns'})."
        )
    largest = torch.finfo(torch.float32).max
    low, high, rule = -largest, largest, "finite"
    if isinstance(model, BinaryRBM):
        low, high, rule = 0, 1, "from 0 to 1"
    least, most = data.aminmax()  # one pass; a NaN fails both comparisons
    if not (least.item() >= low and most.item() <= high):
        bad = ~((data >= low) & (data <= high))
        row, column = bad.nonzero()[0].tolist()
        raise InputError(
            f"Row {row}, column {column} of the data is "
            f"{data[row, column].item()}, but all values must be {rule}."
        )
    return data
