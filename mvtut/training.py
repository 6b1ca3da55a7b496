"""The one training loop: seeds, precision, progress, checkpoints, resume."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from tqdm.auto import tqdm

from mvtut import devices, processes, resuming
from mvtut.errors import InputError
from mvtut.resuming import History
from mvtut.stepping import Stepper

Batch = TypeVar("Batch")


class ShuffledRows:
    """The rows of each step's batch, reshuffled at each pass over the data.

    They depend on the step alone, so a resumed run sees the same batches.

    >>> rows = ShuffledRows(4, batch_size=2, seed=0)
    >>> sorted(torch.cat([rows(0), rows(1)]).tolist())
    [0, 1, 2, 3]
    """

    def __init__(
        self,
        count: int,
        batch_size: int,
        seed: int,
        device: torch.device = devices.CPU,
    ) -> None:
        if count < 1 or batch_size < 1:
            raise InputError(
                f"Cannot draw batches of {batch_size} from {count} rows."
            )
        self.count, self.seed, self.device = count, seed, device
        self.batch_size = min(batch_size, count)
        self._epoch = -1

    def __call__(self, step: int) -> Tensor:
        epoch, batch = divmod(step, self.count // self.batch_size)
        if epoch != self._epoch:
            rng = np.random.default_rng([self.seed, epoch])
            order = torch.from_numpy(rng.permutation(self.count))
            self._order = devices.send(order, self.device)
            self._epoch = epoch
        start = batch * self.batch_size
        return self._order[start : start + self.batch_size]


def amsgrad(model: nn.Module, learning_rate: float) -> Optimizer:
    """Adam, dividing by the largest second moment seen so far."""
    return torch.optim.Adam(
        model.parameters(), learning_rate, amsgrad=True, fused=True
    )


def warm_up_and_decay(step: int, steps: int) -> float:
    """A learning-rate factor: up over 50 steps at most, then down to 0."""
    warm_up = min(50, 1 + steps // 10)
    return min(1, (step + 1) / warm_up) * (1 - step / steps)


def train(
    model: nn.Module,
    batch: Callable[[int], Batch],
    loss: Callable[[Batch], Tensor],
    optimizer: Optimizer,
    steps: int,
    *,
    schedule: Callable[[int, int], float] | None = None,
    seed: int = 0,
    precision: devices.Precision = "float32",
    compiled: bool = False,
    path: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    save_every: float = 30.0,
    progress: str | None = "training",
    stop: Callable[[int], bool] | None = None,
) -> History:
    """Minimise `loss(batch(step))` on the device that holds `model`.

    Args:
        schedule: maps (step, steps) to a factor on the learning rate.
        precision: that of the matrix products inside `loss`. "auto" is
            faster, but rounds inputs and outputs to eight bits.
        compiled: whether `loss` and its gradient go through torch.compile.
        path: a checkpoint, written every `save_every` seconds and at the
            end. If it exists, training goes on from it.
        settings: whatever else defines the run, as JSON values. A
            checkpoint of a run with other settings is refused.
        progress: the progress bar's label, or None for no bar.
        stop: asked after each step, with the steps done, whether to end.

    Raises:
        DivergenceError: the loss or the weights stopped being finite. The
            checkpoint is left as it was.
    """
    if steps < 1:
        raise InputError(f"Training needs at least one step, not {steps}.")
    path = None if path is None else Path(path)
    loop = Stepper(model, batch, loss, optimizer, seed, precision, stop, path)
    run = {"steps": steps, "seed": seed, "rates": loop.rates}
    run |= settings or {}

    with devices.seeded(seed, loop.device):
        history = History([], 0.0)
        if path:
            history = resuming.resume(path, model, optimizer, run)
        loop.prepare(lambda n: schedule(n, steps) if schedule else 1, compiled)
        done, since = len(history.loss), time.perf_counter()
        shown = progress and processes.rank() == 0
        bar = tqdm(
            desc=progress,
            initial=done,
            total=steps,
            leave=False,
            disable=None if shown else True,  # None: not into a log file
        )
        try:
            while done < steps and not loop.stopped:
                history.loss += loop.advance(done, steps)
                bar.set_postfix(loss=history.loss[-1], refresh=False)
                bar.update(len(history.loss) - done)
                done, now = len(history.loss), time.perf_counter()
                if now - since >= save_every or done == steps or loop.stopped:
                    history.seconds += now - since
                    since = now
                    loop.require_finite_weights(done - 1)
                    if path:
                        resuming.save(path, model, optimizer, run, history)
        finally:
            bar.close()
            loop.set_rates(1.0)
    model.eval()
    return history
