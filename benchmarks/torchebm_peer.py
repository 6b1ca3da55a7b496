"""Time TorchEBM's HMC on the problem that hmc_step.py wrote."""

import json
import sys

import numpy as np
import torch
from measure import time_steps
from torch import Tensor
from torch.nn.functional import softplus
from torchebm.core import BaseModel
from torchebm.samplers import HamiltonianMonteCarlo


def main(problem: str) -> None:
    p = {name: torch.tensor(array) for name, array in np.load(problem).items()}

    class McRBM(BaseModel):
        """As cheap as autograd allows: no product with the identity P."""

        def forward(self, x: Tensor) -> Tensor:
            squares = x.square().sum(-1, keepdim=True)
            f = (x / (squares / x.shape[1] + 0.5).sqrt()) @ p["C"]
            gates = softplus(p["b"] - f.square() / 2).sum(-1)
            means = softplus(torch.addmm(p["c"], x, p["W"])).sum(-1)
            return squares[:, 0] / 2 - gates - means

    model, x, moved = McRBM(), p["x"], []
    torch.testing.assert_close(model(x), p["F"], atol=0.01, rtol=0)
    hmc = HamiltonianMonteCarlo(model, p["step"].item(), n_leapfrog_steps=20)

    def step() -> None:
        nonlocal x
        before, x = x, hmc.sample(x, n_steps=1)
        moved.append((x != before).any(1).float().mean().item())

    print(json.dumps(time_steps(step) | {"acceptance": np.mean(moved)}))


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
