"""Time mvtut's training step, on the paper's networks and recipe."""

import json
import sys

import torch
from measure import time_steps

from mvtut.devices import CPU, Precision, autocast, resolve_precision
from mvtut.multiview.objectives import Gradient, bound
from mvtut.multiview.recipes import RECIPES, digit_model
from mvtut.training import amsgrad


def main(
    gradient: Gradient, precision: Precision, k: int, batch_size: int
) -> None:
    model = digit_model(RECIPES["paper"].design)
    optimizer = amsgrad(model, 1e-3)
    svhn = torch.rand(batch_size, 32, 32, 3).permute(0, 3, 1, 2)  # as loaded
    views = [torch.rand(batch_size, 1, 28, 28), svhn]

    def step() -> None:
        optimizer.zero_grad()
        with autocast(CPU, precision):
            loss = -bound(model, views, k=k, gradient=gradient).mean()
        loss.backward()
        optimizer.step()

    facts = {
        "parameters": sum(p.numel() for p in model.parameters()),
        "precision": resolve_precision(precision, CPU),
    }
    print(json.dumps(time_steps(step) | facts))


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
