"""Hamiltonian Monte Carlo, on a batch of chains at once."""

import math
from collections.abc import Callable
from copy import deepcopy

import torch
from torch import Tensor, nn

from mvtut.devices import Precision, autocast
from mvtut.errors import InputError


class Energy(nn.Module):
    """p(x) ∝ exp(-F(x)). Subclass it, or pass F: `Energy(lambda x: ...)`."""

    def __init__(self, F: Callable[[Tensor], Tensor] | None = None) -> None:
        super().__init__()
        self.F = F

    def free_energy(self, x: Tensor) -> Tensor:
        """F, from (B, D) to (B,)."""
        if self.F is None:
            raise NotImplementedError("Pass F, or override free_energy.")
        return self.F(x)

    def gradient(self, x: Tensor) -> Tensor:
        """∇F by autograd. Override it with a closed form, for speed."""
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            return torch.autograd.grad(self.free_energy(x).sum(), x)[0]

    def constrain(self) -> None:
        """Bring the weights back to their allowed values after an update."""


def leapfrog(
    gradient: Callable[[Tensor], Tensor],
    x: Tensor,
    v: Tensor,
    step: Tensor,
    steps: int,
) -> tuple[Tensor, Tensor]:
    """Follow dx/dt = v, dv/dt = -∇F(x) for `steps` steps of size `step`."""
    v = v.addcmul(step, gradient(x), value=-0.5)
    for remaining in reversed(range(steps)):
        x = x.addcmul(step, v)
        # One step's closing half kick and the next one's opening are joined.
        v.addcmul_(step, gradient(x), value=-1.0 if remaining else -0.5)
    return x, v


class HMC(nn.Module):
    """Each call moves every chain by one transition.

    In training mode, the step size adapts toward the `target` acceptance.
    That perturbs the chains' distribution a little: call `eval()` to stop.
    Each chain's step is drawn from within a factor `jitter` of the common
    one, so that no trajectory is always periodic, or always too coarse.

    `precision` is that of the forces. The Metropolis test uses F in full
    precision, so rounded forces can cost acceptance, but never accuracy.

    >>> hmc, x = HMC(), torch.zeros(2000, 1)
    >>> for _ in range(100):
    ...     x = hmc(Energy(lambda x: x.abs().sum(-1)), x)
    >>> bool(abs(x.var() - 2) < 0.4)  # a Laplace distribution
    True
    """

    step_size: Tensor
    acceptance: Tensor  # of the last transition

    def __init__(
        self,
        step_size: float = 0.1,
        steps: int = 20,
        target: float = 0.9,
        jitter: float = 1.5,
        precision: Precision = "auto",
    ) -> None:
        super().__init__()
        if not (step_size > 0 and steps > 0 and 0 < target < 1 <= jitter):
            raise InputError(
                "HMC needs step_size > 0, steps > 0, 0 < target < 1 and "
                f"jitter >= 1, not {step_size}, {steps}, {target}, {jitter}."
            )
        self.steps, self.target, self.jitter = steps, target, jitter
        self.precision = precision
        self.leapfrog = leapfrog  # or a compiled copy of it
        self.register_buffer("step_size", torch.tensor(float(step_size)))
        self.register_buffer("acceptance", torch.tensor(1.0))

    def precision_for(self, x: Tensor) -> Precision:
        """Small products lose more by the casts than they gain by bfloat16."""
        small = self.precision == "auto" and x.numel() * x.shape[1] < 2e6
        return "float32" if small else self.precision

    @torch.no_grad()
    def forward(
        self, energy: Energy, x: Tensor, fixed: Tensor | None = None
    ) -> Tensor:
        """The next x (B, D). Where `fixed` is True, it stays as it is."""
        spread = math.log(self.jitter)
        step = x.new_empty(len(x), 1).uniform_(-spread, spread).exp_()
        step = step * self.step_size
        if fixed is not None:
            step = step * ~fixed  # neither x nor v can change there

        v = torch.randn_like(x)
        with autocast(x.device, self.precision_for(x)):
            x_new, v_new = self.leapfrog(
                energy.gradient, x, v, step, self.steps
            )
        before = energy.free_energy(x) + v.square().sum(-1) / 2
        after = energy.free_energy(x_new) + v_new.square().sum(-1) / 2

        # A trajectory that overflowed is simply rejected.
        chance = (before - after).exp().clamp(max=1).where(after.isfinite(), 0)
        self.acceptance = chance.mean().to(self.step_size.dtype)
        if self.training:
            factor = (0.3 * (self.acceptance - self.target)).exp()
            self.step_size = self.step_size * factor
        accepted = torch.rand_like(chance) < chance
        return torch.where(accepted.unsqueeze(-1), x_new, x)


def run_chains(
    energy: Energy, x: Tensor, transitions: int, tuned: HMC
) -> Tensor:
    """Where the chains end, under a copy of `tuned` that no longer adapts."""
    hmc = deepcopy(tuned).eval()
    for _ in range(transitions):
        x = hmc(energy, x)
    return x
