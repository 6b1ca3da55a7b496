"""Train a `TableModel`, and choose how long to train it."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from mvtut.devices import seeded
from mvtut.energy.ais import log_partition
from mvtut.energy.fitting import fit
from mvtut.energy.gated import gated_energy
from mvtut.energy.hmc import run_chains
from mvtut.energy.table_model import TableModel, fit_coordinates

LENGTHS = 30, 100, 300, 1_000, 3_000  # of the runs that `best_length` tries
BLOCK = 4096  # rows at a time, so that memory does not grow with the rows
CHAINS = 1024  # kept for sampling


@dataclass(frozen=True)
class Plan:
    """What to build for a table of any width. None means the default."""

    kind: str
    pooling: str
    components: int | None
    filters: int | None
    means: int | None

    def design(self, width: int) -> dict[str, Any]:
        """The arguments of `gated_energy`."""
        inputs = int(min(width, self.components or width))
        filters = math.ceil(1.5 * inputs)
        if self.pooling == "topographic":  # they must fill a square map
            filters = max(4, math.ceil(math.sqrt(filters))) ** 2
        return {
            "kind": self.kind,
            "pooling": self.pooling,
            "inputs": inputs,
            "filters": int(self.filters or filters),
            "means": int(self.means or max(16, inputs)),
        }


class Trainer:
    """Whitens x (n, columns) once, for runs of any length."""

    def __init__(
        self,
        x: Tensor,
        plan: Plan,
        seed: int,
        device: torch.device,
        verbose: bool,
    ) -> None:
        self.seed, self.device, self.verbose = seed, device, verbose
        self.coordinates, noise = fit_coordinates(x)
        self.design = plan.design(len(noise))
        kept = self.design["inputs"]
        self.noise = noise[:kept].float()
        self.lead = torch.cat(
            [self.coordinates(b)[:, :kept].float() for b in x.split(BLOCK)]
        )
        with seeded(seed):
            rows = self.lead[torch.randperm(len(x))[:4000]]
            self.noisy = rows + self.noise * torch.randn_like(rows)

    def train(self, steps: int) -> tuple[TableModel, float]:
        """A model on the CPU, and the standard error of its log Z."""
        with seeded(self.seed):
            field = gated_energy(**self.design).to(self.device, torch.float32)
        learner = fit(
            field,
            self.lead,
            steps,
            noise=self.noise,
            seed=self.seed,
            progress=f"{steps} steps" if self.verbose else None,
        ).cpu()
        annealing = 30 + min(steps, 3000) // 20
        log_z = log_partition(field, self.noisy, annealing, seed=self.seed)
        model = TableModel(self.coordinates, field, CHAINS)
        assert learner.hmc
        model.hmc = learner.hmc
        model.log_z.fill_(log_z.value)
        return model, log_z.error

    def finish(self, model: TableModel) -> TableModel:
        """Give it chains, from the data so that each mode gets its share."""
        start = self.noisy[torch.arange(CHAINS) % len(self.noisy)]
        with seeded(self.seed):
            model.chains = run_chains(model.field, start, 50, model.hmc)
        return model


def best_length(trainer: Trainer, held_out: Tensor) -> int:
    """Try longer and longer runs, until two in a row are no better."""
    y = trainer.coordinates(held_out).float()
    costs: dict[int, float] = {}
    for steps in LENGTHS:
        model, error = trainer.train(steps)
        with torch.no_grad():
            F = model.field.free_energy(y[:, : model.field.inputs])
        # One wild row must not decide, and an uncertain log Z is more likely
        # too low than too high.
        F = F.clamp(max=F.quantile(0.95, interpolation="lower"))
        costs[steps] = (F.mean() + model.log_z).item() + 3 * error
        best = min(costs, key=costs.__getitem__)
        if best not in list(costs)[-2:]:
            break
    return best
