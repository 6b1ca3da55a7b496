"""Maximum likelihood for energy models: CD, PCD and fast PCD.

The gradient of -log p is E_data[∇F] - E_model[∇F]. The three methods differ
only in where the model's samples come from.
"""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn

from mvtut.checkpoint import fingerprint
from mvtut.devices import Precision, autocast, device_of, seeded
from mvtut.energy.gated import GatedEnergy
from mvtut.energy.hmc import HMC, Energy
from mvtut.energy.pooling import MatrixPooling
from mvtut.energy.rbm import BinaryRBM, flip
from mvtut.errors import InputError, require_choice
from mvtut.training import ShuffledRows, train, warm_up_and_decay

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
    seconds: float

    def __init__(
        self, model: Energy, chains: Tensor, how: Learning, steps: int
    ) -> None:
        super().__init__()
        self.model, self.how = model, how
        self.register_buffer("chains", chains)
        self.register_buffer("trace", torch.zeros(steps, len(DIAGNOSTICS)))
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
        # Chains cross between modes too seldom to keep each one populated.
        # Restarts do that, and add no bias once the model fits the data.
        rate = 1.0 if self.how.method == "cd" else self.how.restarts
        restart = torch.rand_like(self.chains[:, :1]) < rate
        rows = torch.arange(len(restart), device=data.device) % len(data)
        x = torch.where(restart, data[rows], self.chains)
        if self.hmc:
            self.chains = self.hmc(energy, x)
        elif isinstance(energy, BinaryRBM | GatedEnergy):
            self.chains = energy.gibbs(x)
        else:
            raise InputError("Only RBMs and gated MRFs have a Gibbs step.")
        return self.chains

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

    def diagnostics(self) -> dict[str, Tensor]:
        return dict(zip(DIAGNOSTICS, self.trace.cpu().T, strict=True))


def fit(
    model: Energy,
    data: Tensor | Callable[[int], Tensor],
    steps: int,
    how: Learning | None = None,
    *,
    noise: Tensor | None = None,
    watch: Callable[[int, Learner], object] | None = None,
    seed: int = 0,
    precision: Precision = "auto",
    settings: Mapping[str, Any] | None = None,
    **loop: Any,
) -> Learner:
    """Train `model` on the rows of `data`, on the model's device.

    Args:
        data: all rows, or a function from the step to a batch of them.
        noise: standard deviations (D,) of noise to add to each batch.
        watch: called with the step and the learner before each step.
        precision: of a binary RBM. Real inputs always get float32 energies.
        loop: goes to `mvtut.training.train`.
    """
    how = how or Learning()
    settings = {**asdict(how), **(settings or {})}
    device, like = device_of(model), next(model.parameters())
    rows = data
    if callable(data):
        with seeded(seed, device):
            data = data(0)  # stands for the rest in the checks below
    if loop.get("path"):
        # What defines the run, but is not among the weights.
        if not callable(rows):  # a batch's last bits depend on the machine
            settings["data"] = fingerprint(
                [data] if noise is None else [data, noise]
            )
        settings["normalised"] = any(
            getattr(part, "normalised", False) for part in model.modules()
        )
    data = check_rows(data, model).to(like)
    order = ShuffledRows(len(data), how.batch_size, seed)
    binary = isinstance(model, BinaryRBM)
    precision = precision if binary else "float32"
    with seeded(seed + 1, device):
        shape = how.batch_size, data.shape[1]
        if binary:
            chains = flip(data.mean(0).expand(shape))
        else:
            chains = data.new_empty(shape).normal_()
    learner = Learner(model, chains, how, max(steps, 0)).to(device)

    pools = [m.P for m in model.modules() if isinstance(m, MatrixPooling)]
    others = [p for p in model.parameters() if all(p is not P for P in pools)]
    groups: list[dict[str, Any]] = [
        {"params": others},
        {"params": pools, "lr": how.learning_rate / 20},
    ]
    optimizer = torch.optim.Adam(
        groups,
        how.learning_rate,
        betas=(0.5, 0.99),  # momentum would carry on past the slower chains
        fused=True,
    )

    def batch(step: int) -> tuple[int, Tensor, Tensor]:
        if watch:
            watch(step, learner)
        x = rows(step).to(like) if callable(rows) else data[order(step)]
        if noise is not None:
            x = x + noise.to(x) * torch.randn_like(x)
        with autocast(device, precision):
            return step, x, learner.sample(x)

    def loss(item: tuple[int, Tensor, Tensor]) -> Tensor:
        step, x, samples = item
        F = model.free_energy(torch.cat([x, samples]))
        of_data, of_samples = F[: len(x)].mean(), F[len(x) :].mean()
        hmc = learner.hmc
        state = (
            (hmc.acceptance, hmc.step_size) if hmc else F.new_tensor([1, 0])
        )
        learner.trace[step] = torch.stack(
            [of_data, of_samples, *state]
        ).detach()
        return of_data - of_samples

    def updates() -> int:
        return int(optimizer.state[others[0]].get("step", 0))

    def before_update(*_: object) -> None:
        if updates() < steps / 3:  # P waits until the filters mean something
            for P in pools:
                P.grad = None

    def after_update(*_: object) -> None:
        # Confining takes an eigendecomposition, so not at every step.
        if isinstance(model, GatedEnergy) and (steps - updates()) % 10 == 0:
            model.confine()
        # Fast weights bias the chains, so they fade out toward the end.
        learner.after_update(fade=1 - updates() / steps)

    optimizer.register_step_pre_hook(before_update)
    optimizer.register_step_post_hook(after_update)
    learner.seconds = train(
        learner,
        batch,
        loss,
        optimizer,
        steps,
        schedule=warm_up_and_decay,
        seed=seed,
        precision=precision,
        settings=settings,
        **loop,
    ).seconds
    return learner


def check_rows(data: Tensor, model: Energy) -> Tensor:
    """Refuse data that `model` cannot be trained on."""
    width = getattr(model, "inputs", None)
    if data.ndim != 2 or not len(data) or width not in (None, data.shape[1]):
        raise InputError(
            f"The data have shape {tuple(data.shape)}, but the model needs "
            f"(rows, {width or 'columns'})."
        )
    largest = torch.finfo(torch.float32).max
    low, high, rule = -largest, largest, "finite"
    if isinstance(model, BinaryRBM):
        low, high, rule = 0, 1, "from 0 to 1"
    least, most = data.aminmax()  # one pass; a NaN fails both comparisons
    if not (least.item() >= low and most.item() <= high):
        bad = ~((data >= low) & (data <= high))
        row, column = bad.nonzero()[0].tolist()
        raise InputError(
            f"Row {row}, column {column} of the data is "
            f"{data[row, column].item()}, but all values must be {rule}."
        )
    return data
