"""Time an HMC transition, and write the problem out for the peer.

128 chains take 20 leapfrog steps on a normalised mcRBM with random weights.
"""

import json
import sys
from copy import deepcopy

import numpy as np
import torch
from arithmetic import time_and_share

from mvtut.compiling import fused
from mvtut.devices import CPU, Precision
from mvtut.energy import HMC, Energy, gated_energy


def main(
    problem: str,
    size: list[int],
    closed_form: bool,
    precision: Precision,
    compiled: bool,
) -> None:
    torch.manual_seed(0)
    model = gated_energy("mcrbm-normalised", size[0], size[1], size[2])
    model.requires_grad_(False).log_precision.zero_()
    assert model.covariance and model.mean
    for filters in model.covariance.filters.parameters():
        filters.mul_(10)  # about the length that training gives them

    # All contestants share one step size and one set of settled chains.
    tuner, x = HMC(jitter=1, precision="float32"), torch.randn(128, size[0])
    for _ in range(60):
        x = tuner(model, x)
    np.savez(
        problem,
        C=model.covariance.filters.matrix().numpy(),
        b=model.covariance.gates.get_parameter("bias").numpy(),
        W=model.mean.filters.matrix().numpy(),
        c=model.mean.bias.numpy(),
        x=x.numpy(),
        F=model.free_energy(x).numpy(),
        step=tuner.step_size.numpy(),
    )

    model.requires_grad_(True)  # as in training
    energy = model if closed_form else Energy(model.free_energy)
    hmc = HMC(tuner.step_size.item(), jitter=1, precision=precision).eval()
    plain, moved = deepcopy(hmc), []
    if compiled:
        hmc.leapfrog = fused(hmc.leapfrog, CPU)

    def step() -> None:
        nonlocal x
        before, x = x, hmc(energy, x)
        moved.append((x != before).any(1).float().mean().item())

    precision = hmc.precision_for(x)
    timing = time_and_share(step, lambda: plain(energy, x), precision)
    print(json.dumps(timing | {"acceptance": np.mean(moved)}))


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
