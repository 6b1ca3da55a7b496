"""Time mvtut's training step, on the paper's networks and recipe."""

import json
import sys
from collections.abc import Callable
from functools import partial

import torch
from arithmetic import time_and_share

from mvtut.compiling import fused
from mvtut.devices import CPU, Precision, autocast
from mvtut.multiview.objectives import Gradient, bound
from mvtut.multiview.recipes import RECIPES, digit_model
from mvtut.training import amsgrad


def main(
    k: int, gradient: Gradient, precision: Precision, compiled: bool
) -> None:
    model = digit_model(RECIPES["paper"].design)
    optimizer = amsgrad(model, 1e-3)
    svhn = torch.rand(128, 32, 32, 3).permute(0, 3, 1, 2)  # as loaded
    views = [torch.rand(128, 1, 28, 28), svhn]

    def loss() -> torch.Tensor:
        return -bound(model, views, k=k, gradient=gradient).mean()

    def step(objective: Callable[[], torch.Tensor] = loss) -> None:
        optimizer.zero_grad()
        with autocast(CPU, precision):
            value = objective()
        value.backward()
        optimizer.step()

    timed = partial(step, fused(loss, CPU)) if compiled else step
    facts = {"parameters": sum(p.numel() for p in model.parameters())}
    print(json.dumps(time_and_share(timed, step, precision) | facts))


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
