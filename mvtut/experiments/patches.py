"""Gated MRFs on natural image patches: filters, samples and likelihood."""

import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

import torch
from sklearn.mixture import GaussianMixture
from torch import Tensor, nn

from mvtut import checkpoint
from mvtut.data.bsds500 import Photographs, cut_patches, load_bsds500
from mvtut.devices import seeded
from mvtut.energy import GatedEnergy, fit, gated_energy, log_partition
from mvtut.energy.fpcd import Learner
from mvtut.energy.hmc import run_chains
from mvtut.energy.whitening import Whitening
from mvtut.experiments import runs
from mvtut.experiments.patch_settings import MODELS, Settings, Size

SHOWN = 12  # samples of each model


@dataclass
class Patches:
    """Whitened patches, and the way back to pixels."""

    train: Tensor
    test: Tensor
    whitening: Whitening
    shape: tuple[int, ...]  # of one patch

    def pixels(self, y: Tensor) -> Tensor:
        return self.whitening.inverse(y.cpu()).view(-1, *self.shape)


@dataclass
class Outcome:
    results: dict[str, Any]  # as in results.json
    models: dict[str, GatedEnergy]
    pictures: dict[str, Tensor]  # filters and samples, (n, channels, h, w)
    patches: Patches  # those of the likelihood table


def make_patches(
    data: Photographs, size: Size, settings: Settings, seed: int = 0
) -> Patches:
    """The held-out patches are the same for every seed."""
    side, count = settings.side, settings.patches
    train = cut_patches(data.train, count, side, size.colour, seed + 1)
    test = cut_patches(data.test, count // 4, side, size.colour, 0)
    whitening = Whitening(train[0].numel(), size.components)
    whitening.fit(train.flatten(1))
    return Patches(
        whitening(train.flatten(1)),
        whitening(test.flatten(1)),
        whitening,
        tuple(train.shape[1:]),
    )


def architecture(kind: str, pooling: str, size: Size) -> dict[str, Any]:
    """The arguments of `gated_energy`."""
    return {
        "kind": kind,
        "inputs": size.components,
        "pooling": pooling,
        "filters": size.filters,
        "means": size.means,
    }


def count_parameters(model: nn.Module) -> int:
    return sum(p.numel() for p in model.parameters() if p.requires_grad)


def gaussian_mixture(patches: Patches, parameters: int, seed: int) -> dict:
    """Full covariances, as many as it takes to reach that many parameters."""
    D = patches.train.shape[1]
    each = 1 + D + D * (D + 1) // 2
    count = math.ceil(parameters / each)
    mixture = GaussianMixture(count, random_state=seed)
    mixture.fit(patches.train.double().numpy())
    return {
        "log_likelihood": float(mixture.score(patches.test.double().numpy())),
        "parameters": count * each - 1,
        "components": count,
    }


def score(
    learner: Learner, patches: Patches, settings: Settings, seed: int
) -> dict[str, Any]:
    """Held-out log-likelihood in nats a patch, in whitened coordinates."""
    model, device = learner.model, learner.chains.device
    log_z = log_partition(
        model,
        patches.train.to(device),
        settings.ais_steps,
        settings.ais_chains,
        seed,
    )
    with torch.no_grad():
        energy = model.free_energy(patches.test.to(device)).mean().item()
    return {
        "log_likelihood": -energy - log_z.value,
        "error": log_z.error,
        "effective_chains": log_z.effective_chains,
        "parameters": count_parameters(model),
        "acceptance": learner.diagnostics()["acceptance"][-100:].mean().item(),
    }


@torch.no_grad()
def draw(name: str, learner: Learner, patches: Patches) -> dict[str, Tensor]:
    """A model's samples and filters, as images."""
    model, whitening = learner.model, patches.whitening
    assert isinstance(model, GatedEnergy) and learner.hmc
    # Some chains were restarted from data of late. Let them forget it.
    samples = run_chains(model, learner.chains[:SHOWN], 300, learner.hmc)
    pictures = {"samples": patches.pixels(samples)}
    if model.covariance:  # what each filter multiplies the pixels by
        C = model.covariance.filters.matrix().cpu().double()
        pictures["precision"] = (whitening.analysis @ C).T
    if model.mean:  # what each unit adds to the pixels
        W = model.mean.filters.matrix().cpu().double()
        pictures["mean"] = W.T @ whitening.synthesis
    return {
        f"{name}/{what}": images.float().reshape(-1, *patches.shape)
        for what, images in pictures.items()
    }


def run(
    settings: Settings,
    seed: int = 0,
    device: str | torch.device = "auto",
    out: str | Path | None = None,
    data: Photographs | None = None,
) -> Outcome:
    """Train and score each model, and train the topographic map."""
    data = data or load_bsds500()
    if settings.held_out == "validation":
        data = data.for_tuning()
    designs = {
        name: architecture(*MODELS[name], settings.compared)
        for name in settings.models
    }
    designs["map"] = architecture(
        "mcrbm-normalised", "topographic", settings.mapped
    )

    def learn(name: str, job: runs.Run, steps: int) -> Learner:
        with seeded(seed):
            model = gated_energy(**designs[name]).to(job.device)
        rows, how = sets[name].train, settings.learning
        learner = fit(model, rows, steps, how, seed=seed, **job.loop(name))
        job.seconds += learner.seconds
        return learner

    with runs.start({"bsds500": data}, settings, seed, device, out) as job:
        patches = make_patches(data, settings.compared, settings, seed)
        sets = dict.fromkeys(settings.models, patches)
        sets["map"] = make_patches(data, settings.mapped, settings, seed)
        job.announce(partial(learn, "map"), settings.steps * len(designs))
        learners = {name: learn(name, job, settings.steps) for name in designs}

        with job.evaluating() as metrics:
            pictures = {"data/samples": patches.pixels(patches.test[:SHOWN])}
            for name, learner in learners.items():
                if name != "map":
                    metrics[name] = score(learner, patches, settings, seed)
                with seeded(seed, job.device):
                    pictures |= draw(name, learner, sets[name])
                if job.out:
                    path = job.out / f"{name}.safetensors"
                    _save(path, learner, sets[name], designs[name], data.name)
            with seeded(seed):
                mcrbm = architecture(*MODELS["mcrbm"], settings.compared)
                budget = count_parameters(gated_energy(**mcrbm))
            metrics["gaussian"] = gaussian_mixture(patches, 1, seed)
            metrics["mixture"] = gaussian_mixture(patches, budget, seed)
    models = {k: cast(GatedEnergy, v.model) for k, v in learners.items()}
    return Outcome(job.results, models, pictures, patches)


def _save(
    path: Path, learner: Learner, on: Patches, design: dict, data: str
) -> None:
    both = nn.ModuleList([learner.model, on.whitening])
    info = {"design": design, "patch": on.shape, "data": data}
    checkpoint.save(path, "patch model", both.state_dict(), info)


def load_patch_model(path: str | Path) -> tuple[GatedEnergy, Whitening]:
    """A model that `mvtut run patches` wrote, with its whitening."""

    def build(info: dict[str, Any]) -> Any:
        model = gated_energy(**info["design"])
        whitening = Whitening(math.prod(info["patch"]), model.inputs)
        return nn.ModuleList([model, whitening])

    model, whitening = checkpoint.rebuild(path, "patch model", build)
    return model, whitening
