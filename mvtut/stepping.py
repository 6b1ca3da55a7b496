"""One step of training after another, on a CPU, a GPU or several."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from mvtut import compiling, devices, processes, resuming
from mvtut.divergence import broken_tensor, find_cause
from mvtut.errors import DivergenceError

STRETCH = 100  # steps that a GPU is given before the host reads their losses


@dataclass
class Stepper:
    """Takes the steps, and explains one that fails."""

    model: nn.Module
    batch: Callable[[int], Any]
    loss: Callable[[Any], Tensor]
    optimizer: Optimizer
    seed: int
    precision: devices.Precision
    stop: Callable[[int], bool] | None
    path: Path | None

    def __post_init__(self) -> None:
        self.device, self.stopped = devices.device_of(self.model), False
        self.rates = [group["lr"] for group in self.optimizer.param_groups]

    def prepare(self, factor: Callable[[int], float], compiled: bool) -> None:
        loss, self.factor, self.compiled = self.loss, factor, compiled
        if compiled:
            torch.compiler.reset()  # it keeps only eight models' graphs
            loss = compiling.fused(loss, self.device)
        weights = resuming.trained_by(self.optimizer)
        self.objective = processes.parallel(loss, weights)
        self.model.train()

    def set_rates(self, factor: float) -> None:
        groups = self.optimizer.param_groups
        for group, rate in zip(groups, self.rates, strict=True):
            group["lr"] = rate * factor

    def forward(self, loss: Callable[[Any], Tensor], step: int) -> Tensor:
        if processes.size() > 1:  # its own noise, with no state to save
            entropy = self.seed, step, processes.rank()
            own = np.random.SeedSequence(entropy).generate_state(1)
            devices.set_seed(int(own[0]), self.device)
        data = self.batch(step)
        # Compiled code cannot clear the casts that a pass under no_grad made.
        with devices.autocast(self.device, self.precision, not self.compiled):
            return loss(data)

    def update(self, step: int, careful: bool) -> Tensor:
        if self.compiled:  # a CUDA graph is about to overwrite the gradients
            self.optimizer.zero_grad()
            torch.compiler.cudagraph_mark_step_begin()
        noise = devices.random_state(self.device) if careful else {}
        value = self.forward(self.objective, step)
        mean = processes.average(value.detach().clone())
        if careful and not mean.isfinite():
            devices.set_random_state(noise, self.device)
            cause = find_cause(
                self.model, lambda: self.forward(self.loss, step)
            )
            raise self.diverged(step, cause)
        self.optimizer.zero_grad()
        value.backward()
        self.set_rates(self.factor(step))
        self.optimizer.step()
        return mean

    def take(self, steps: range, careful: bool) -> list[float]:
        values = []
        for step in steps:
            values.append(self.update(step, careful))
            if self.stop:
                vote = torch.tensor(float(self.stop(step + 1)))
                self.stopped = bool(processes.average(vote))
                if self.stopped:
                    break
        return torch.stack(values).flatten().tolist()

    def advance(self, done: int, steps: int) -> list[float]:
        """The losses of the next step, or on a GPU of the next stretch.

        Looking at a loss makes the host wait for the GPU. So a stretch runs
        unwatched, and is taken again, step by step, only to explain a NaN.
        """
        if self.device.type == "cpu":
            return self.take(range(done, done + 1), careful=True)
        stretch = range(done, min(steps, done + STRETCH))
        before = resuming.capture(self.model, self.optimizer)
        losses = self.take(stretch, careful=False)
        if all(finite := list(map(math.isfinite, losses))):
            return losses
        resuming.restore(self.model, self.optimizer, before)
        bad = done + finite.index(False)
        self.take(range(done, bad + 1), careful=True)
        raise self.diverged(bad, "the loss was not finite, just that once")

    def require_finite_weights(self, step: int) -> None:
        """A finite loss can still have had an infinite gradient."""
        if name := broken_tensor(self.model.named_parameters()):
            raise self.diverged(step, f"'{name}' is no longer finite")

    def diverged(self, step: int, cause: str) -> DivergenceError:
        message = f"Training diverged at step {step + 1}: {cause}."
        if self.path and self.path.exists():
            message += f" The last good checkpoint is {self.path}."
        return DivergenceError(message)
