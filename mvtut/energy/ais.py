"""Annealed importance sampling: log Z, by walking there from a known model."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from mvtut.devices import seeded
from mvtut.energy.hmc import HMC, Energy
from mvtut.energy.mixture import Mixture, covering_mixture
from mvtut.energy.rbm import BinaryRBM, flip
from mvtut.errors import InputError


class LogZ(NamedTuple):
    """An estimate of log Z, with its standard error.

    Chains that all miss some mass make the estimate too low, and cannot know
    it. Trust the error only if `effective_chains` is well above 1.
    """

    value: float
    error: float
    effective_chains: float


def anneal(
    x: Tensor,
    free_energy: Callable[[float, Tensor], Tensor],
    move: Callable[[float, Tensor], Tensor],
    betas: list[float],
) -> Tensor:
    """Log weights of mean Z₁ / Z₀, from exact samples x of the first model."""
    gains = []
    for old, new in pairwise(betas):
        gains.append(free_energy(old, x) - free_energy(new, x))
        x = move(new, x)
    return torch.stack(gains).cpu().sum(0, dtype=torch.float64)


class Blend(Energy):
    """F = (1 - β) F_start + β F_model."""

    def __init__(self, start: Energy, model: Energy, beta: float) -> None:
        super().__init__()
        self.start, self.model, self.beta = start, model, beta

    def free_energy(self, x: Tensor) -> Tensor:
        start, model = self.start.free_energy(x), self.model.free_energy(x)
        return start.lerp(model, self.beta)

    def gradient(self, x: Tensor) -> Tensor:
        return self.start.gradient(x).lerp(self.model.gradient(x), self.beta)


def _schedule(steps: int) -> list[float]:
    """Small steps at both ends, where the distribution changes fastest."""
    betas = torch.linspace(-4, 4, steps + 1, dtype=torch.float64).sigmoid()
    return ((betas - betas[0]) / (betas[-1] - betas[0])).tolist()


def _from_mixture(
    model: Energy, start: Mixture, chains: int, steps: int
) -> Tensor:
    hmc = HMC(steps=10, target=0.7).to(start.means.device)
    # Steps that adapt to the chains would bias them, so a pilot run on other
    # chains fixes the step size for each β.
    pilot, marks, sizes = start.sample(128), _schedule(40), []
    for beta in marks:
        for _ in range(30 if beta == 0 else 2):
            pilot = hmc(Blend(start, model, beta), pilot)
        sizes.append(hmc.step_size.item())
    hmc.eval()

    def move(beta: float, x: Tensor) -> Tensor:
        hmc.step_size.fill_(np.interp(beta, marks, sizes))
        return hmc(Blend(start, model, beta), x)

    def free_energy(beta: float, x: Tensor) -> Tensor:
        return Blend(start, model, beta).free_energy(x)

    return anneal(start.sample(chains), free_energy, move, _schedule(steps))


def _from_independent(
    model: BinaryRBM, rates: Tensor, chains: int, steps: int
) -> Tensor:
    """Scale the weights up from 0, from inputs that are on at `rates`."""
    start = rates.logit(1e-3)

    def free_energy(beta: float, x: Tensor) -> Tensor:
        hidden = F.softplus(beta * model.mean.logits(x)).sum(-1)
        return -hidden - x @ start.lerp(model.bias, beta)

    def move(beta: float, x: Tensor) -> Tensor:
        h = flip((beta * model.mean.logits(x)).sigmoid())
        return flip(
            start.lerp(model.visible({"mean": h}).logits, beta).sigmoid()
        )

    x = flip(start.sigmoid().expand(chains, -1))
    log_z = F.softplus(start).sum() + model.mean.filters.outputs * math.log(2)
    return anneal(x, free_energy, move, _schedule(steps)) + log_z.item()


@torch.no_grad()
def log_partition(
    model: Energy,
    like: Tensor,
    steps: int = 500,
    chains: int = 512,
    seed: int = 0,
) -> LogZ:
    """Estimate log Z, so that log p(x) = -F(x) - log Z.

    `like` holds rows of training data, to which the starting model is
    fitted: independent inputs for a binary RBM, else a Gaussian mixture. From
    one broad Gaussian, no chain would find a narrow mode such as that of flat
    image patches, and log Z would be too low with no sign of it.
    """
    if steps < 1 or chains < 2:
        raise InputError(
            f"AIS needs a step and two chains, not {steps} and {chains}."
        )
    with seeded(seed, like.device):
        if isinstance(model, BinaryRBM):
            log_w = _from_independent(model, like.mean(0), chains, steps)
        else:
            start = covering_mixture(like, seed)
            log_w = _from_mixture(model, start, chains, steps)
    value = log_w.logsumexp(0) - math.log(chains)
    w = (log_w - value).exp()  # of mean 1, so its error is that of log Z
    return LogZ(
        value.item(),
        w.std().item() / math.sqrt(chains),
        chains / w.square().mean().item(),
    )
