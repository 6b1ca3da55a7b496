"""The deep acoustic model: a stack of layers, fine-tuned on HMM states."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from mvtut.devices import widen
from mvtut.energy.deep import Stack
from mvtut.energy.gated import gated_energy
from mvtut.energy.rbm import CentredRBM
from mvtut.energy.whitening import Whitening
from mvtut.muon import minimise
from mvtut.processes import portion
from mvtut.speech.frontend import CONTEXT, FILTERS, context_rows
from mvtut.speech.hmm import STATES

NOISE, DROPOUT = 0.25, 0.15  # few minutes of speech are soon memorised


@dataclass(frozen=True)
class Design:
    components: int
    gates: int
    means: int
    layers: tuple[int, ...]  # the units of each RBM
    kind: str = "mcrbm-normalised"  # or "grbm", with as many units in all


class AcousticModel(nn.Module):
    """From 15 frames to p(state), through the hidden units' probabilities."""

    log_prior: Tensor

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design = design
        sizes = design.gates + design.means, *design.layers
        means = sizes[0] if design.kind == "grbm" else design.means
        first = gated_energy(
            design.kind, design.components, design.gates, means
        )
        self.whitening = Whitening(CONTEXT * (FILTERS + 1), design.components)
        self.stack = Stack([first, *(CentredRBM(*p) for p in pairwise(sizes))])
        self.output = nn.Linear(sizes[-1], STATES)
        self.register_buffer("log_prior", torch.zeros(STATES))

    def forward(self, y: Tensor) -> Tensor:
        """Logits, from whitened windows."""
        if self.training:
            y = y + NOISE * torch.randn_like(y)
        for layer in self.stack.layers:
            y = F.dropout(layer.features(y), DROPOUT, self.training)
        return widen(self.output(y))

    @torch.no_grad()
    def scores(self, bank: NDArray) -> NDArray:
        """log p(frames | state), up to a constant, for one sentence.

        By Bayes' rule, that is log p(state | frames) - log p(state).
        """
        windows = torch.from_numpy(bank)[context_rows([len(bank)])].flatten(1)
        logits = self(self.whitening(windows))
        return (logits.log_softmax(1) - self.log_prior).numpy()


def fine_tune(
    model: AcousticModel,
    batch: Callable[[int], tuple[Tensor, Tensor]],
    steps: int,
    seed: int = 0,
    **loop: Any,
) -> float:
    """Back-propagate the states' cross-entropy through every layer."""
    trained = nn.ModuleList([model.stack, model.output])

    def loss(examples: tuple[Tensor, Tensor]) -> Tensor:
        y, states = map(portion, examples)
        return F.cross_entropy(model(y), states)

    model.train()
    seconds = minimise(trained, batch, loss, steps, 5e-3, seed=seed, **loop)
    model.eval()
    return seconds
