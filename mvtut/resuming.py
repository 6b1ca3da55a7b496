"""All that a run carries from step to step, to and from a checkpoint."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from mvtut import checkpoint, devices, processes
from mvtut.errors import InputError


@dataclass
class History:
    """The loss at each step, and the time spent over all resumptions."""

    loss: list[float]
    seconds: float


def trained_by(optimizer: Optimizer) -> list[Tensor]:
    return [p for group in optimizer.param_groups for p in group["params"]]


def capture(model: nn.Module, optimizer: Optimizer) -> dict[str, Tensor]:
    """A copy of the weights, buffers, moments and random state."""
    groups = {
        "model": model.state_dict(),
        "random": devices.random_state(devices.device_of(model)),
    }
    for index, state in optimizer.state_dict()["state"].items():
        groups[f"optimizer.{index}"] = state
    return {
        f"{group}/{name}": tensor.clone()
        for group, members in groups.items()
        for name, tensor in members.items()
        if isinstance(tensor, Tensor)
    }


def restore(
    model: nn.Module, optimizer: Optimizer, tensors: Mapping[str, Tensor]
) -> None:
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in tensors.items():
        group, name = key.split("/", 1)
        groups[group][name] = tensor
    model.load_state_dict(groups["model"])
    state = optimizer.state_dict()
    for index, parameter in enumerate(trained_by(optimizer)):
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


def save(
    path: Path,
    model: nn.Module,
    optimizer: Optimizer,
    run: Mapping[str, Any],
    history: History,
) -> None:
    for state in optimizer.state.values():
        for name, value in state.items():
            if not isinstance(value, Tensor | None):
                raise InputError(
                    f"The optimiser's '{name}' is not a tensor, so a "
                    "checkpoint cannot hold it."
                )
    if processes.rank() == 0:
        losses = torch.tensor(history.loss, dtype=torch.float64)
        tensors = capture(model, optimizer) | {"history/loss": losses}
        info = {"run": run, "seconds": history.seconds}
        checkpoint.save(path, "training", tensors, info)


def resume(
    path: Path, model: nn.Module, optimizer: Optimizer, run: Mapping[str, Any]
) -> History:
    """Go on from `path`, if it exists. Only the leader needs to see it."""
    tensors: dict[str, Tensor] = {}
    seconds = 0.0
    if processes.rank() == 0 and path.exists():
        tensors, info = checkpoint.load(path, "training")
        with checkpoint.restoring(path):
            checkpoint.require_same_settings(path, info["run"], run)
            restore(model, optimizer, tensors)
            seconds = float(info["seconds"])
    if processes.size() > 1:
        sent = processes.from_leader(safetensors.torch.save(tensors))
        if processes.rank() and (tensors := safetensors.torch.load(sent)):
            restore(model, optimizer, tensors)
    losses = tensors.get("history/loss", torch.empty(0))
    return History(losses.tolist(), seconds)
