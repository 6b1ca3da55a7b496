"""The deep gated MRF of faces: train it, then fill in and recognise."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mvtut.data.faces import Faces, load_expressions, load_lfw
from mvtut.devices import seeded
from mvtut.energy import Learning, fit
from mvtut.energy.deep import Stack, grow
from mvtut.experiments import runs
from mvtut.experiments.expressions import recognise
from mvtut.experiments.face_settings import Settings
from mvtut.faces.features import normalise
from mvtut.faces.fitting import drawer, fit_refiner
from mvtut.faces.gaussian import PixelGaussian
from mvtut.faces.model import FaceModel
from mvtut.faces.refiner import Refiner
from mvtut.masks import OCCLUSIONS, UNSEEN, occlusion, psnr

FIELD = Learning(batch_size=64, learning_rate=0.02, leapfrog_steps=10)
RBMS = Learning("pcd", learning_rate=0.004)
Data = tuple[Faces, Faces | None]  # LFW, and faces with expressions


@dataclass
class Outcome:
    results: dict[str, Any]  # as in results.json
    model: FaceModel
    test: Tensor  # held-out LFW faces, (n, 48, 48)


def load_faces() -> Data:
    return load_lfw(), load_expressions()


def held_out_faces(data: Faces, count: int | None = None) -> Tensor:
    """Test faces, evenly spaced, since one person's are stored together."""
    faces = data.test.images[:, 0]
    return faces[:: max(1, len(faces) // (count or len(faces)))][:count] / 255


def train_model(
    data: Data, settings: Settings, seed: int, job: runs.Run
) -> FaceModel:
    """The model comes back on the CPU."""
    collections = [d.train.images[:, 0] for d in data if d]
    shares = (0.75, 0.25) if len(collections) > 1 else (1.0,)
    gaussian = PixelGaussian.fit(collections, shares)
    there = gaussian.to(job.device)
    draw = drawer(collections, shares, job.device)

    def batch(size: int, _: int) -> Tensor:
        return normalise(draw(size), there)

    with seeded(seed):
        refiner = Refiner(settings.design.width).to(job.device)
        field = settings.design.field().to(job.device)
        rbms = settings.design.rbms()
    job.seconds += fit(
        field,
        partial(batch, FIELD.batch_size),
        settings.steps,
        FIELD,
        seed=seed,
        **job.loop("layer1"),
    ).seconds
    stack = Stack([field])
    job.seconds += grow(
        stack,
        rbms,
        partial(batch, RBMS.batch_size),
        settings.rbm_steps,
        RBMS,
        seed=seed,
        loop=lambda layer: job.loop(f"layer{layer}"),
    )
    steps = settings.refiner_steps
    job.seconds += fit_refiner(
        refiner, there, draw, steps, seed, **job.loop("refiner")
    )
    return FaceModel(settings.design, gaussian, stack.cpu(), refiner.cpu())


def scores(
    fill: Callable[[Tensor, str], Any], faces: Tensor, masks: Iterable[str]
) -> dict[str, float]:
    """The mean PSNR under each mask."""
    return {
        name: psnr(fill(faces, name), faces, occlusion(name)).mean().item()
        for name in masks
    }


def inpainting(
    model: FaceModel, data: Data, settings: Settings
) -> dict[str, Any]:
    """PSNR on held-out people, and on other masks and faces."""
    lfw, expressions = data
    faces = held_out_faces(lfw, settings.test_faces)
    few = held_out_faces(lfw, len(faces) // 5 + 1)  # the deep passes are slow
    # The baseline is fitted to LFW alone, which suits it best here.
    alone = PixelGaussian.fit([lfw.train.images[:, 0]], [1.0])
    baseline = FaceModel(model.design, alone, model.stack, model.refiner)
    ours = {
        "depth0": partial(model.inpaint, depth=0),
        "refined": model.inpaint,
    }
    rivals = {
        "mean": lambda x, _: alone.mean.view_as(x[0]).expand_as(x),
        "gaussian": partial(baseline.inpaint, depth=0),
        "refined": model.inpaint,
    }
    depths = {
        f"depth{depth}": partial(model.inpaint, depth=depth)
        for depth in range(len(model.stack.layers) + 1)
    }
    tables: dict[str, Any] = {
        "lfw": (faces, OCCLUSIONS, rivals),
        "depth": (few, OCCLUSIONS, depths | {"refined": model.inpaint}),
        "unseen_masks": (few, UNSEEN, rivals),
    }
    if expressions:
        others = held_out_faces(expressions, len(few))
        tables["expressions"] = others, OCCLUSIONS, ours
    return {
        name: {
            "faces": len(x),
            "psnr": {k: scores(fill, x, masks) for k, fill in fills.items()},
        }
        for name, (x, masks, fills) in tables.items()
    }


def spread_of_samples(model: FaceModel, faces: Tensor) -> dict[str, float]:
    """The uncertainty, over the error that it should foretell: 1 is ideal."""
    ratios = {}
    for name in OCCLUSIONS:
        guesses = model.imagine(faces, name, count=4)
        error = np.linalg.norm(guesses.mean - faces.numpy())
        ratios[name] = float(np.linalg.norm(guesses.uncertainty) / error)
    return ratios


def run(
    settings: Settings,
    seed: int = 0,
    device: str | torch.device = "auto",
    out: str | Path | None = None,
    data: Data | None = None,
) -> Outcome:
    """Train without labels, then evaluate."""
    lfw, expressions = data or load_faces()
    if settings.held_out == "validation":
        lfw = lfw.for_tuning()
        expressions = expressions and expressions.for_tuning()
    data = lfw, expressions
    sets = {"lfw": lfw} | ({"expressions": expressions} if expressions else {})

    def trial(brief: runs.Run, steps: int) -> None:
        half = steps // 2  # as at the paper's scale
        few = replace(
            settings, steps=steps, rbm_steps=half, refiner_steps=steps
        )
        train_model((lfw, None), few, seed, brief)

    with runs.start(sets, settings, seed, device, out) as job:
        job.announce(trial, settings.steps)
        model = train_model(data, settings, seed, job)
        with job.evaluating() as metrics:
            model = job.store(model, "faces")
            count = min(32, (settings.test_faces or 999) // 4)
            test = held_out_faces(lfw, count)
            metrics["inpainting"] = inpainting(model, data, settings)
            metrics["spread"] = spread_of_samples(model, test)
            metrics["recognition"] = expressions and recognise(
                model, expressions, settings, seed
            )
    return Outcome(job.results, model, test)


def pictures(outcome: Outcome) -> dict[str, Any]:
    """Samples, and a different face under each occlusion."""
    model, masks = outcome.model, torch.stack([*map(occlusion, OCCLUSIONS)])
    faces = outcome.test[torch.arange(len(masks)) % len(outcome.test)]
    return {
        "samples": model.sample(16),
        "original": faces,
        "occluded": faces * ~masks,
        "Gaussian": model.inpaint(faces, masks, depth=0),
        "the slides'": model.inpaint(
            faces, masks, depth=len(model.stack.layers)
        ),
        "corrected": model.inpaint(faces, masks),
    }
