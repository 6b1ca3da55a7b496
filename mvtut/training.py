"""The one training loop: seeds, precision, progress, checkpoints, resume."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from tqdm.auto import tqdm

from mvtut import checkpoint, devices
from mvtut.divergence import broken_tensor, find_cause
from mvtut.errors import DivergenceError, InputError

Batch = TypeVar("Batch")


@dataclass
class History:
    """The loss at each step, and the time spent over all resumptions."""

    loss: list[float]
    seconds: float


class ShuffledRows:
    """The rows of each step's batch, reshuffled at each pass over the data.

    They depend on the step alone, so a resumed run sees the same batches.

    >>> rows = ShuffledRows(4, batch_size=2, seed=0)
    >>> sorted(torch.cat([rows(0), rows(1)]).tolist())
    [0, 1, 2, 3]
    """

    def __init__(self, count: int, batch_size: int, seed: int) -> None:
        if count < 1 or batch_size < 1:
            raise InputError(
                f"Cannot draw batches of {batch_size} from {count} rows."
            )
        self.count, self.seed = count, seed
        self.batch_size = min(batch_size, count)
        self._epoch = -1

    def __call__(self, step: int) -> Tensor:
        epoch, batch = divmod(step, self.count // self.batch_size)
        if epoch != self._epoch:
            rng = np.random.default_rng([self.seed, epoch])
            self._order = torch.from_numpy(rng.permutation(self.count))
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
    device = devices.device_of(model)
    rates = [group["lr"] for group in optimizer.param_groups]
    run = {"steps": steps, "seed": seed, "rates": rates, **(settings or {})}
    path = None if path is None else Path(path)
    history = History([], 0.0)

    def forward(step: int) -> Tensor:
        data = batch(step)
        with devices.autocast(device, precision):
            return loss(data)

    def diverged(step: int, cause: str) -> DivergenceError:
        message = f"Training diverged at step {step + 1}: {cause}."
        if path and path.exists():
            message += f" The last good checkpoint is {path}."
        return DivergenceError(message)

    def update(step: int) -> float:
        noise = devices.random_state(device)
        value = forward(step)
        if not value.isfinite():
            devices.set_random_state(noise, device)
            raise diverged(step, find_cause(model, lambda: forward(step)))
        optimizer.zero_grad()
        value.backward()
        factor = schedule(step, steps) if schedule else 1.0
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = rate * factor
        optimizer.step()
        return value.item()

    with devices.seeded(seed, device):
        if path and path.exists():
            history = _resume(path, model, optimizer, run)
        model.train()
        done, since = len(history.loss), time.perf_counter()
        bar = tqdm(
            desc=progress,
            initial=done,
            total=steps,
            leave=False,
            disable=None if progress else True,  # None: not into a log file
        )
        try:
            for step in range(done, steps):
                history.loss.append(update(step))
                bar.set_postfix(loss=history.loss[-1], refresh=False)
                bar.update()
                now = time.perf_counter()
                last = (stop and stop(step + 1)) or step == steps - 1
                if now - since >= save_every or last:
                    history.seconds += now - since
                    since = now
                    # A finite loss can still have had an infinite gradient.
                    if name := broken_tensor(model.named_parameters()):
                        raise diverged(step, f"'{name}' is no longer finite")
                    if path:
                        _save(path, model, optimizer, run, history)
                if last:
                    break
        finally:
            bar.close()
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate
    model.eval()
    return history


def _save(
    path: Path,
    model: nn.Module,
    optimizer: Optimizer,
    run: dict[str, Any],
    history: History,
) -> None:
    groups = {
        "model": model.state_dict(),
        "random": devices.random_state(devices.device_of(model)),
        "history": {"loss": torch.tensor(history.loss, dtype=torch.float64)},
    }
    for index, state in optimizer.state_dict()["state"].items():
        groups[f"optimizer.{index}"] = state
    tensors = {
        f"{group}/{name}": tensor
        for group, members in groups.items()
        for name, tensor in members.items()
    }
    info = {"run": run, "seconds": history.seconds}
    checkpoint.save(path, "training", tensors, info)


def _resume(
    path: Path, model: nn.Module, optimizer: Optimizer, run: dict[str, Any]
) -> History:
    tensors, info = checkpoint.load(path, "training")
    checkpoint.require_same_settings(path, info["run"], run)
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in tensors.items():
        group, name = key.split("/", 1)
        groups[group][name] = tensor
    with checkpoint.restoring(path):
        model.load_state_dict(groups["model"])
    parameters = [p for g in optimizer.param_groups for p in g["params"]]
    state = optimizer.state_dict()
    for index, parameter in enumerate(parameters):
        # Fused optimisers pair a weight with its moments by place in memory,
        # so a channels-last weight needs its moments laid out that way again.
        state["state"][index] = {
            name: torch.empty_like(parameter).copy_(tensor)
            if tensor.ndim > 1 and tensor.shape == parameter.shape
            else tensor
            for name, tensor in groups[f"optimizer.{index}"].items()
        }
    optimizer.load_state_dict(state)
    devices.set_random_state(groups["random"], devices.device_of(model))
    return History(groups["history"]["loss"].tolist(), info["seconds"])
