"""Phone recognition on TIMIT: the deep network, and its three baselines."""

import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mvtut import checkpoint
from mvtut.data.timit import Corpus, load_timit
from mvtut.devices import seeded
from mvtut.energy import Learning, fit
from mvtut.energy.deep import Stack, grow
from mvtut.experiments import runs
from mvtut.experiments.speech_settings import Settings
from mvtut.speech.frontend import CONTEXT, HOP, context_rows, filter_bank
from mvtut.speech.hmm import STATES, Decoder
from mvtut.speech.network import AcousticModel, Design, fine_tune
from mvtut.speech.recogniser import Recogniser, align, gmm_hmm, tune

FIELD = Learning(learning_rate=0.01, leapfrog_steps=10)
RBMS = Learning("cd", learning_rate=0.004)
BATCH, WHITENED = 512, 50_000  # windows in a step, and behind the whitening
RIDGE = 5.0  # added to each variance, so that whitening does not raise noise
# Smooth curves over the 40 bands.
CURVES = (torch.arange(8)[:, None] * torch.linspace(0, torch.pi, 40)).cos()


@dataclass
class Outcome:
    results: dict[str, Any]  # as in results.json
    recognisers: dict[str, Recogniser]
    data: Corpus


class Frames:
    """The training frames, in a copy for each stretch, with their states."""

    def __init__(
        self, data: Corpus, settings: Settings, seed: int, device: torch.device
    ) -> None:
        paths = align(data.train, seed)
        self.decoder = Decoder.fit([u.phones for u in data.train], paths)
        self.banks = [
            filter_bank(utterance.sound, stretch)
            for stretch in settings.stretches
            for utterance in data.train
        ]
        states = np.hstack(paths * len(settings.stretches))
        self.states = torch.tensor(states, device=device)
        self.frames = torch.from_numpy(np.vstack(self.banks)).to(device)
        self.rows = context_rows([len(bank) for bank in self.banks]).to(device)
        self.curves = CURVES.to(device)

    def draw(self, count: int, vary: bool = False) -> tuple[Tensor, Tensor]:
        """Random windows of 15 frames, and the state of each one's middle.

        With `vary`, each is faster or slower, and has another tone of voice.
        """
        device = self.rows.device
        chosen = torch.randint(len(self.rows), (count,), device=device)
        rows = self.rows[chosen]
        if vary:
            middle = CONTEXT // 2
            pace = 0.7 + 0.6 * torch.rand(count, 1, device=device)
            offsets = torch.arange(CONTEXT, device=device) - middle
            reach = (pace * offsets).round().long()
            rows = rows.gather(1, (middle + reach).clamp(0, CONTEXT - 1))
        windows = self.frames[rows]
        if vary:
            tones = torch.randn(count, 1, len(CURVES), device=device)
            windows += 0.25 * tones @ self.curves
        return windows.flatten(1), self.states[chosen]


def train_network(
    name: str, frames: Frames, settings: Settings, seed: int, job: runs.Run
) -> AcousticModel:
    """One of `NETWORKS`. It comes back on the CPU."""
    design, device = settings.design, job.device
    with seeded(seed, device):
        model = AcousticModel(
            replace(design, kind="grbm") if name == "grbm" else design
        )
        model.whitening.fit(frames.draw(WHITENED)[0].cpu(), ridge=RIDGE)
    # The 50 keeps rare states from gaining too much by their rarity.
    shares = frames.states.cpu().bincount(minlength=STATES) + 50.0
    model.log_prior = (shares / shares.sum()).log()
    mean = model.whitening.mean.float().to(device)
    analysis = model.whitening.analysis.float().to(device)

    def examples(count: int) -> tuple[Tensor, Tensor]:
        windows, states = frames.draw(count, vary=True)
        return (windows - mean) @ analysis, states

    def unlabelled(_: int) -> Tensor:
        return examples(FIELD.batch_size)[0]

    def loop(part: object) -> dict[str, Any]:
        return job.loop(f"{name}-{part}")

    first, *rbms = model.stack.to(device).layers
    model.output.to(device)
    steps = settings.pretraining_steps
    if name == "random":  # centred too, so that only the weights differ
        with seeded(seed, device), torch.no_grad():
            y = examples(1024)[0]
            for layer, rbm in enumerate(rbms, 1):
                rbm.start_from(model.stack.features(y, layer))
    else:
        job.seconds += fit(
            first, unlabelled, steps, FIELD, seed=seed, **loop(1)
        ).seconds
        job.seconds += grow(
            Stack([first]), rbms, unlabelled, steps, RBMS, seed=seed, loop=loop
        )
    job.seconds += fine_tune(
        model, lambda _: examples(BATCH), settings.steps, seed, **loop("tuned")
    )
    return model.cpu()


def run(
    settings: Settings,
    seed: int = 0,
    device: str | torch.device = "auto",
    out: str | Path | None = None,
    data: Corpus | None = None,
) -> Outcome:
    """All systems share the frames, the alignment and the bigram."""
    corpus = data or load_timit(settings.test_set)
    if settings.held_out == "validation":
        corpus = corpus.for_tuning()

    def trial(brief: runs.Run, steps: int) -> None:
        few = replace(settings, steps=steps, pretraining_steps=steps)
        train_network("deep", frames, few, seed, brief)

    with runs.start({"timit": corpus}, settings, seed, device, out) as job:
        start = time.perf_counter()
        frames = Frames(corpus, settings, seed, job.device)
        job.seconds += time.perf_counter() - start
        job.announce(trial, 2 * settings.steps)
        networks = {
            name: train_network(name, frames, settings, seed, job)
            for name in settings.networks
        }

        with job.evaluating() as metrics:
            # More speech affords more components, and more frames for each.
            unit = len(settings.stretches) * max(1, len(corpus.train) // 1500)
            sizes = [unit * n for n in (25, 50, 100)]
            states, held = frames.states.numpy(force=True), corpus.validation
            systems = {
                "gmm_hmm": gmm_hmm(
                    frames.banks, states, frames.decoder, held, sizes, seed
                )
            }
            for name, model in networks.items():
                systems[name] = tune(model.scores, frames.decoder, held)[0]
                if job.out:
                    path = job.out / f"{name}.safetensors"
                    save_recogniser(path, model, systems[name].decoder)
            metrics["per"] = {
                name: r.error_rate(corpus.test) for name, r in systems.items()
            }
            metrics["test_phones"] = sum(len(u.phones) for u in corpus.test)
            metrics["training_frames"] = len(states) // len(settings.stretches)
    return Outcome(job.results, systems, corpus)


def transcribe(outcome: Outcome, index: int = 0) -> tuple[Any, dict[str, Any]]:
    """A test sentence's filter bank, its phones, and what two systems hear."""
    said = outcome.data.test[index]
    starts = np.append(0, said.ends[:-1]) / HOP
    return filter_bank(said.sound), {
        "truth": list(zip(said.phones, starts, strict=True)),
        "deep": outcome.recognisers["deep"](said.sound),
        "GMM-HMM": outcome.recognisers["gmm_hmm"](said.sound),
    }


def save_recogniser(
    path: Path, model: AcousticModel, decoder: Decoder
) -> None:
    plain = {
        name: np.asarray(x).tolist() for name, x in asdict(decoder).items()
    }
    info = {"design": asdict(model.design), "decoder": plain}
    checkpoint.save(path, "recogniser", model.state_dict(), info)


def load_recogniser(path: str | Path) -> Recogniser:
    """A network that `mvtut run speech` wrote, with its decoder."""
    weights, info = checkpoint.load(path, "recogniser")
    with checkpoint.restoring(path):
        model = AcousticModel(Design(**info["design"])).eval()
        model.load_state_dict(weights)
        arrays: Any = {
            name: np.array(x) for name, x in info["decoder"].items()
        }
        return Recogniser(model.scores, Decoder(**arrays))
