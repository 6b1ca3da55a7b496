"""Deep models: binary RBMs, each trained on the hidden units of the last."""

from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import Any

import torch
from torch import Tensor, nn

from mvtut.devices import device_of, seeded
from mvtut.energy.conditional import settle
from mvtut.energy.fitting import fit
from mvtut.energy.fpcd import Learning
from mvtut.energy.gated import GatedEnergy
from mvtut.energy.rbm import BinaryRBM, CentredRBM, flip
from mvtut.errors import InputError
from mvtut.solvers import Linear


class Stack(nn.Module):
    """Layer 1 is a gated MRF or an RBM, and all those above it are RBMs.

    >>> stack = Stack([BinaryRBM(8, 6), BinaryRBM(6, 2)])
    >>> stack.features(torch.ones(3, 8), layer=2).shape
    torch.Size([3, 2])
    """

    def __init__(self, layers: Iterable[GatedEnergy | BinaryRBM]) -> None:
        super().__init__()
        self.layers: Any = nn.ModuleList(layers)

    def require_layer(self, layer: int) -> None:
        if not isinstance(layer, Integral) or layer not in range(
            1, len(self.layers) + 1
        ):
            raise InputError(
                f"The layers are 1 to {len(self.layers)}, not {layer!r}."
            )

    def features(self, x: Tensor, layer: int, draw: bool = False) -> Tensor:
        """Up to `layer`, handing on probabilities, or with `draw`, bits."""
        self.require_layer(layer)
        for model in self.layers[:layer]:
            x = flip(model.features(x)) if draw else model.features(x)
        return x

    def descend(self, h: Tensor, layer: int, draw: bool = False) -> Tensor:
        """From the units of `layer` down to those of layer 1."""
        for rbm in reversed(self.layers[1:layer]):
            h = rbm.visible({"mean": h}).probs
            h = flip(h) if draw else h
        return h

    @torch.no_grad()
    def dream(self, h: Tensor, layer: int, sweeps: int) -> Tensor:
        """Layer 1's units in a sample of the model that ends at `layer`.

        Only the top RBM needs a Markov chain, which starts from its hidden
        units h. Each layer below is then drawn once, given the one above.
        """
        top = self.layers[layer - 1]
        below = top.visible({"mean": h}).sample()
        for _ in range(sweeps):
            below = top.gibbs(below)
        return self.descend(below, layer - 1, draw=True)

    def sample(
        self, h: Tensor, x: Tensor, layer: int, sweeps: int, solver_steps: int
    ) -> Tensor:
        """`dream`, and then the inputs given layer 1, solved for from x."""
        field = self.layers[0]
        units = field.split(self.dream(h, layer, sweeps))
        return settle(field, units, x, lambda v: v, solver_steps, draw=True)

    @torch.no_grad()
    def fill_round(
        self,
        x: Tensor,
        project: Linear,
        depth: int,
        solver_steps: int,
        draw: bool = False,
    ) -> Tensor:
        """The slides' fill-in, once: up to `depth`, down, and x given h."""
        h = self.descend(self.features(x, depth, draw), depth, draw)
        field = self.layers[0]
        return settle(field, field.split(h), x, project, solver_steps, draw)


def grow(
    stack: Stack,
    rbms: Sequence[CentredRBM],
    batch: Callable[[int], Tensor],
    steps: int,
    how: Learning,
    *,
    seed: int = 0,
    loop: Callable[[int], dict[str, Any]] = lambda layer: {},
) -> float:
    """Train each RBM on the stack's top, and add it. Returns the seconds.

    `batch(step)` gives inputs of layer 1, so no layer's units are ever held
    for the whole data set. `loop(layer)` goes to `mvtut.training.train`.
    """
    device, seconds = device_of(stack), 0.0

    @torch.no_grad()
    def top(step: int) -> Tensor:
        x = batch(step).to(device)
        return stack.features(x, len(stack.layers), draw=True)

    for rbm in rbms:
        with seeded(seed, device):
            rbm.to(device).start_from(torch.cat([top(n) for n in range(8)]))
        layer = len(stack.layers) + 1
        learner = fit(rbm, top, steps, how, seed=seed + layer, **loop(layer))
        stack.layers.append(rbm)
        seconds += learner.seconds
    return seconds
