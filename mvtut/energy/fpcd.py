"""Maximum likelihood for energy models: CD, PCD and fast PCD.

The gradient of -log p is E_data[∇F] - E_model[∇F]. The three methods differ
only in where the model's samples come from.
"""

from copy import deepcopy
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from mvtut.energy.gated import GatedEnergy
from mvtut.energy.hmc import HMC, Energy
from mvtut.energy.rbm import BinaryRBM
from mvtut.errors import InputError, require_choice
from mvtut.processes import average, gather, portion

DIAGNOSTICS = "data_energy", "sample_energy", "acceptance", "step_size"


@dataclass(frozen=True)
class Learning:
    """The defaults suit whitened data, and binary data."""

    method: Literal["cd", "pcd", "fpcd"] = "fpcd"
    batch_size: int = 128  # and as many chains
    learning_rate: float = 0.04
    fast_rate: float = 0.002
    restarts: float = 0.01  # the share of chains sent back to the data
    leapfrog_steps: int = 20
    gibbs: bool = False  # in place of HMC; a binary RBM always uses it

    def __post_init__(self) -> None:
        require_choice("method", self.method, ("cd", "pcd", "fpcd"))


class Learner(nn.Module):
    """A model with all that its training carries from step to step."""

    chains: Tensor
    trace: Tensor  # (steps, 4): the DIAGNOSTICS at each step
    energies: Tensor  # the last mean F of the data, and of the samples
    seconds: float

    def __init__(
        self, model: Energy, chains: Tensor, how: Learning, steps: int
    ) -> None:
        super().__init__()
        self.model, self.how = model, how
        self.register_buffer("chains", chains)
        self.register_buffer("trace", torch.zeros(steps, len(DIAGNOSTICS)))
        self.register_buffer("energies", torch.zeros(2), persistent=False)
        exact = how.gibbs or isinstance(model, BinaryRBM)
        self.hmc = None if exact else HMC(steps=how.leapfrog_steps)
        # The chains' own copy of the model, at slow + fast weights.
        self.perturbed = deepcopy(model) if how.method == "fpcd" else None
        self.fast = nn.ParameterList(
            nn.Parameter(torch.zeros_like(p), requires_grad=False)
            for p in (model.parameters() if self.perturbed else [])
        )

    @torch.no_grad()
    def sample(self, data: Tensor) -> Tensor:
        """CD starts from the data. PCD and FPCD go on from where they were."""
        energy = self.perturbed or self.model
        x = portion(self.chains)  # all of them, unless processes split them
        # Chains cross between modes too seldom to keep each one populated.
        # Restarts do that, and add no bias once the model fits the data.
        rate = 1.0 if self.how.method == "cd" else self.how.restarts
        restart = torch.rand_like(x[:, :1]) < rate
        rows = torch.arange(len(x), device=data.device) % len(data)
        x = torch.where(restart, data[rows], x)
        if self.hmc:
            x = self.hmc(energy, x)
            for state in self.hmc.buffers():  # one step size for all chains
                state.copy_(average(state))
        elif isinstance(energy, BinaryRBM | GatedEnergy):
            x = energy.gibbs(x)
        else:
            raise InputError("Only RBMs and gated MRFs have a Gibbs step.")
        self.chains = gather(x, len(self.chains))
        return x

    def loss(self, data: Tensor, samples: Tensor) -> Tensor:
        """Not -log p, but it has the same gradient."""
        F = self.model.free_energy(torch.cat([data, samples]))
        of_data, of_samples = F[: len(data)].mean(), F[len(data) :].mean()
        self.energies.copy_(torch.stack([of_data, of_samples]).detach())
        return of_data - of_samples

    @torch.no_grad()
    def after_update(self, fade: float = 1.0) -> None:
        """Fast weights follow the gradient, and forget it in some 20 steps."""
        self.model.constrain()
        if not self.perturbed:
            return
        weights = self.model.parameters(), self.perturbed.parameters()
        for fast, slow, both in zip(self.fast, *weights, strict=True):
            if slow.grad is not None:
                # In units of the gradient's size, so one rate suits all.
                size = slow.grad.norm() / slow.numel() ** 0.5 + 1e-12
                fast.mul_(19 / 20).addcdiv_(
                    slow.grad, size, value=-fade * self.how.fast_rate
                )
            torch.add(slow, fast, out=both)
        self.perturbed.constrain()

    def note(self, step: int) -> None:
        """Fill in a row of the trace. A Gibbs step always accepts."""
        row = self.trace[step]
        row[:2] = average(self.energies)
        if self.hmc:
            row[2], row[3] = self.hmc.acceptance, self.hmc.step_size
        else:
            row[2].fill_(1)

    def diagnostics(self) -> dict[str, Tensor]:
        return dict(zip(DIAGNOSTICS, self.trace.cpu().T, strict=True))
