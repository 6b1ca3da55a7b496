"""Whole images by tiled convolution: samples, scores and fill-in."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mvtut.data.bsds500 import Photographs, load_bsds500
from mvtut.devices import seeded
from mvtut.energy import Learning, fit
from mvtut.energy.conditional import gibbs_sweeps
from mvtut.energy.deep import Stack, grow
from mvtut.energy.gated import GatedEnergy
from mvtut.experiments import image_scores as scores
from mvtut.experiments import runs
from mvtut.experiments.image_settings import Settings
from mvtut.images import rivals
from mvtut.images.cropping import Crops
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


class Trainer:
    """Whitens the photographs once, for all the models of a run."""

    def __init__(
        self,
        photographs: list[Tensor],
        settings: Settings,
        seed: int,
        job: runs.Run,
    ) -> None:
        self.settings, self.seed, self.job = settings, seed, job
        self.spectrum = Spectrum.fit(photographs)
        with seeded(seed):  # noise, or a flat sky would have no density
            noisy = (x + torch.randn_like(x) / 255 for x in photographs)
            white = [self.spectrum.whiten(x).clone() for x in noisy]
        self.crops = Crops(photographs, job.device)
        self.white = Crops(white, job.device)

    def _batch(self, how: Learning, side: int, _: int) -> Tensor:
        return self.white(how.batch_size, side).flatten(1)

    def field(
        self, name: str, make: Any, steps: int, shape: Any
    ) -> GatedEnergy:
        """`make(shape)`, with weights that were learnt on small crops."""
        side = self.settings.crop
        with seeded(self.seed):
            small, large = make((side, side)).to(self.job.device), make(shape)
        batch = partial(self._batch, FIELD, side)
        self.job.seconds += fit(
            small, batch, steps, FIELD, seed=self.seed, **self.job.loop(name)
        ).seconds
        large.load_state_dict(small.state_dict())
        return large

    def model(self) -> ImageModel:
        settings, design = self.settings, self.settings.design
        side = 2 * settings.crop  # the upper stages see further
        first = self.field(
            "stage1", design.field, settings.steps, (side, side)
        )
        stack = Stack([first]).to(self.job.device)
        with seeded(self.seed):
            rbms, refiner = design.rbms((side, side)), Refiner(design.width)
        self.job.seconds += grow(
            stack,
            rbms,
            partial(self._batch, RBMS, side),
            settings.rbm_steps,
            RBMS,
            seed=self.seed,
            loop=lambda layer: self.job.loop(f"stage{layer}"),
        )
        self.job.seconds += fit_refiner(
            refiner.to(self.job.device),
            self.spectrum,
            self.crops,
            settings.refiner_steps,
            self.seed,
            **self.job.loop("refiner"),
        )
        weights = stack.cpu().state_dict()
        return ImageModel(design, self.spectrum, weights, refiner.cpu())

    def rivals(self) -> dict[str, GatedEnergy]:
        """A patch grid, and the two MRFs that the slides compare with."""
        settings = self.settings
        makers = {
            kind: partial(
                rivals.field_of_experts, spectrum=self.spectrum, kind=kind
            )
            for kind in rivals.EXPERTS
        } | {"grid": replace(settings.design, offsets=(0,)).field}
        steps = max(1, settings.steps // 4)
        return {
            k: self.field(k, make, steps, SHAPE) for k, make in makers.items()
        }

    def rival_samples(
        self, fields: dict[str, GatedEnergy]
    ) -> dict[str, Tensor]:
        """From those, from the Gaussian, and from the wavelet model."""
        n = self.settings.samples
        with seeded(self.seed, self.job.device):
            noise = torch.randn(n, SHAPE[0] * SHAPE[1])
            white = {"gaussian": noise} | {
                name: gibbs_sweeps(field, noise / 2, 40, 30)
                for name, field in fields.items()
            }
            examples = self.crops(400, scores.SIDE).numpy(force=True)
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
    """Train the deep model and its rivals, and compare them."""
    data = data or load_bsds500()
    if settings.held_out == "validation":
        data = data.for_tuning()
    train = scores.grey(data.train)
    test = scores.grey(data.test[: settings.test_images])

    def trial(brief: runs.Run, steps: int) -> None:
        trainer = Trainer(train[:4], settings, seed, brief)
        trainer.field("trial", settings.design.field, steps, SHAPE)

    with runs.start({"bsds500": data}, settings, seed, device, out) as job:
        job.announce(trial, 3 * settings.steps)
        trainer = Trainer(train, settings, seed, job)
        model, fields = trainer.model(), trainer.rivals()
        with job.evaluating() as metrics:
            model = job.store(model, "images")
            samples = trainer.rival_samples(fields)
            for depth in range(1, 2 + len(settings.design.layers)):
                drawn = model.sample(
                    settings.samples, SHAPE, depth=depth, seed=seed, clip=False
                )
                samples[f"stage{depth}"] = torch.from_numpy(drawn)
            held = scores.squares(test)
            metrics["derivatives"] = scores.derivatives(test, samples)
            metrics["energy"], averages = scores.energies(model, held)
            metrics["squares"] = len(held)
            middles = scores.centres(test, 192)
            metrics["inpainting"] = scores.inpainting(model, middles)
    return Outcome(job.results, model, samples | averages)
