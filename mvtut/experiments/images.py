"""Whole images by tiled convolution: samples, scores and fill-in."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.stats import entropy
from torch import Tensor

from mvtut.data.bsds500 import Photographs, load_bsds500
from mvtut.devices import resolve_device, seeded
from mvtut.energy.conditional import gibbs_sweeps
from mvtut.energy.deep import Stack, grow
from mvtut.energy.fpcd import Learning, fit
from mvtut.energy.gated import GatedEnergy
from mvtut.experiments import image_scores as scores
from mvtut.experiments import runs
from mvtut.experiments.image_settings import Settings
from mvtut.images import rivals
from mvtut.images.model import ImageModel
from mvtut.images.refiner import Refiner, fit_refiner
from mvtut.images.spectrum import Spectrum

FIELD = Learning(batch_size=32, learning_rate=0.02, leapfrog_steps=10)
RBMS = Learning("pcd", batch_size=16, learning_rate=0.004)
SHAPE = scores.SIDE, scores.SIDE


@dataclass
class Outcome:
    results: dict[str, Any]  # as in results.json
    model: ImageModel
    pictures: dict[str, Tensor]  # each (n, 128, 128)


def crops(images: Sequence[Tensor], n: int, side: int) -> Tensor:
    """Random squares, half of them mirrored: (n, side, side)."""
    chosen = []
    for k, u, v, turn in torch.rand(n, 4).double().tolist():
        x = images[int(k * len(images))]
        i, j = int(u * (len(x) - side)), int(v * (x.shape[1] - side))
        square = x[i : i + side, j : j + side]
        chosen.append(square.flip(1) if turn < 0.5 else square)
    return torch.stack(chosen)


class Trainer:
    """Whitens the photographs once, for all the models of a run."""

    def __init__(
        self,
        photographs: list[Tensor],
        settings: Settings,
        seed: int,
        device: torch.device,
        out: Path | None,
    ) -> None:
        self.photographs, self.settings = photographs, settings
        self.seed, self.device, self.out, self.seconds = seed, device, out, 0.0
        self.spectrum = Spectrum.fit(photographs)
        with seeded(seed):  # noise, or a flat sky would have no density
            noisy = (x + torch.randn_like(x) / 255 for x in photographs)
            self.white = [self.spectrum.whiten(x).clone() for x in noisy]

    def _loop(self, name: object) -> dict[str, Any]:
        path = runs.checkpoint_path(self.out, str(name))
        return {"path": path, "progress": str(name)}

    def _batch(self, how: Learning, side: int, _: int) -> Tensor:
        return crops(self.white, how.batch_size, side).flatten(1)

    def field(
        self, name: str, make: Any, steps: int, shape: Any
    ) -> GatedEnergy:
        """`make(shape)`, with weights that were learnt on small crops."""
        side = self.settings.crop
        with seeded(self.seed):
            small, large = make((side, side)).to(self.device), make(shape)
        batch = partial(self._batch, FIELD, side)
        self.seconds += fit(
            small, batch, steps, FIELD, seed=self.seed, **self._loop(name)
        ).seconds
        large.load_state_dict(small.state_dict())
        return large

    def model(self) -> ImageModel:
        settings, design = self.settings, self.settings.design
        side = 2 * settings.crop  # the upper stages see further
        first = self.field(
            "stage1", design.field, settings.steps, (side, side)
        )
        stack = Stack([first]).to(self.device)
        with seeded(self.seed):
            rbms, refiner = design.rbms((side, side)), Refiner(design.width)
        self.seconds += grow(
            stack,
            rbms,
            partial(self._batch, RBMS, side),
            settings.rbm_steps,
            RBMS,
            seed=self.seed,
            loop=lambda layer: self._loop(f"stage{layer}"),
        )
        self.seconds += fit_refiner(
            refiner.to(self.device),
            self.spectrum,
            partial(crops, self.photographs),
            settings.refiner_steps,
            self.seed,
            **self._loop("refiner"),
        )
        weights = stack.cpu().state_dict()
        return ImageModel(design, self.spectrum, weights, refiner.cpu())

    def rival_samples(self) -> dict[str, Tensor]:
        """From a patch grid, and from the slides' four comparisons."""
        settings, n = self.settings, self.settings.samples
        makers = {
            kind: partial(
                rivals.field_of_experts, spectrum=self.spectrum, kind=kind
            )
            for kind in rivals.EXPERTS
        } | {"grid": replace(settings.design, offsets=(0,)).field}
        steps = max(1, settings.steps // 4)
        fields = {
            k: self.field(k, make, steps, SHAPE) for k, make in makers.items()
        }
        with seeded(self.seed):
            noise = torch.randn(n, SHAPE[0] * SHAPE[1])
            white = {"gaussian": noise} | {
                name: gibbs_sweeps(field, noise / 2, 40, 30)
                for name, field in fields.items()
            }
            examples = crops(self.photographs, 400, scores.SIDE).numpy()
        wavelet = rivals.wavelet_samples(
            examples, n, np.random.default_rng(self.seed)
        )
        return {
            name: self.spectrum.colour(y.view(n, *SHAPE))
            for name, y in white.items()
        } | {"wavelet": torch.from_numpy(wavelet)}


def run(
    settings: Settings,
    seed: int = 0,
    device: str | torch.device = "auto",
    out: str | Path | None = None,
    data: Photographs | None = None,
) -> Outcome:
    """Train the deep model and its rivals, and compare them.

    With `out`, write results.json, weights and checkpoints there, and go on
    from any checkpoints that it holds.
    """
    device = resolve_device(device)
    out = None if out is None else Path(out)
    data = data or load_bsds500()
    if settings.held_out == "validation":
        data = data.for_tuning()
    results = runs.identify({"bsds500": data}, settings, seed)
    train, test = (
        scores.grey(data.train),
        scores.grey(data.test[: settings.test_images]),
    )

    def trial(steps: int) -> float:
        brief = Trainer(train[:4], settings, seed, device, None)
        brief.field("trial", settings.design.field, steps, SHAPE)
        return brief.seconds

    with runs.claim(out, results):
        if settings.scale == "paper":
            runs.announce_duration(trial, 3 * settings.steps, device)
        trainer = Trainer(train, settings, seed, device, out)
        model = trainer.model()
        model.notes = dict(results)
        if out:  # and evaluate what was stored, which is rounded
            model.save(out / "images.safetensors")
            model = ImageModel.load(out / "images.safetensors")
        samples, start = trainer.rival_samples(), time.perf_counter()
        for depth in range(1, 2 + len(settings.design.layers)):
            drawn = model.sample(
                settings.samples, SHAPE, depth=depth, seed=seed, clip=False
            )
            samples[f"stage{depth}"] = torch.from_numpy(drawn)
        statistics = {
            name: rivals.derivative_statistics(list(images))
            for name, images in ({"photographs": test} | samples).items()
        }
        for row in statistics.values():
            truth = statistics["photographs"]["histogram"]
            row["divergence"] = float(entropy(truth, row["histogram"]))
        held = scores.squares(test)
        energies, averages = scores.energies(model, held)
        metrics = {
            "derivatives": statistics,
            "energy": energies,
            "squares": len(held),
            "inpainting": scores.inpainting(model, scores.centres(test, 192)),
        }
        seconds = trainer.seconds + time.perf_counter() - start
        results |= runs.conclude(device, seconds, metrics)
        if out:
            runs.write_json(out / "results.json", results)
    return Outcome(results, model, samples | averages)
