"""Muon: momentum, with each update made orthogonal.

PyTorch's takes matrices alone. This one reads any tensor as a matrix, so one
optimiser serves a whole convolutional network.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

from mvtut.devices import autocast
from mvtut.solvers import matrix_sign
from mvtut.training import Batch, train, warm_up_and_decay

DECAY = 0.05  # of the weights, for each unit of learning rate


def orthogonalise(M: Tensor) -> Tensor:
    """M with its singular values brought near 1."""
    steps = 4 if min(M.shape) > 1 else 0  # a vector needs only scaling
    with autocast(M.device):
        return matrix_sign(M, steps, rough=True)


class Muon(torch.optim.Optimizer):
    """Updates are as large as Adam's, so that the same rates suit both."""

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            # One wild batch must not fill the momentum.
            torch.nn.utils.clip_grad_norm_(group["params"], 1.0)
            for p in (p for p in group["params"] if p.grad is not None):
                state = self.state[p]
                if not state:
                    state["momentum"] = torch.zeros_like(p)
                momentum = state["momentum"].lerp_(p.grad, 0.05)
                M = p.grad.lerp(momentum, 0.95).reshape(len(p), -1)
                p.mul_(1 - group["lr"] * DECAY).sub_(
                    orthogonalise(M).reshape(p.shape),
                    alpha=group["lr"] * 0.2 * max(M.shape) ** 0.5,
                )


def minimise(
    model: nn.Module,
    batch: Callable[[int], Batch],
    loss: Callable[[Batch], Tensor],
    steps: int,
    rate: float,
    **loop: Any,
) -> float:
    """`train` with Muon, a decaying rate and bfloat16. Returns the seconds."""
    optimizer = Muon(model.parameters(), rate)
    loop.update(schedule=warm_up_and_decay, precision="auto")
    return train(model, batch, loss, optimizer, steps, **loop).seconds
