"""The restricted Boltzmann machine, with binary inputs and hidden units."""

import torch
from torch import Tensor, nn
from torch.distributions import Bernoulli

from mvtut.energy.filters import DenseFilters
from mvtut.energy.gated import Hidden
from mvtut.energy.hmc import Energy
from mvtut.energy.parts import MeanPart


def flip(probabilities: Tensor) -> Tensor:
    """Bernoulli draws as float32 or wider; quicker than `torch.bernoulli`."""
    dtype = torch.promote_types(probabilities.dtype, torch.float32)
    return torch.rand_like(probabilities, dtype=dtype).lt_(probabilities)


class BinaryRBM(Energy):
    """E(x, h) = -a'x - h'(c + W'x).

    `rates`, how often each input is on, lets it start as the best model of
    independent inputs.
    """

    def __init__(
        self, inputs: int, hidden: int, rates: Tensor | None = None
    ) -> None:
        super().__init__()
        self.inputs = inputs
        start = torch.zeros(inputs) if rates is None else rates.logit(1e-3)
        self.bias = nn.Parameter(start)
        self.mean = MeanPart(DenseFilters(inputs, hidden, 0.3), bias=-1.0)

    def _seen(self, x: Tensor) -> Tensor:
        """What the hidden units read."""
        return x

    def energy(self, x: Tensor, h: Hidden) -> Tensor:
        return self.mean.energy(self._seen(x), h["mean"]) - (
            x * self.bias
        ).sum(-1)

    def free_energy(self, x: Tensor) -> Tensor:
        return self.mean.free_energy(self._seen(x)) - (x * self.bias).sum(-1)

    @torch.no_grad()
    def gradient(self, x: Tensor) -> Tensor:
        return self.mean.gradient(self._seen(x)) - self.bias

    def hidden(self, x: Tensor) -> dict[str, torch.distributions.Distribution]:
        return {"mean": self.mean.given(self._seen(x))}

    def features(self, x: Tensor) -> Tensor:
        return self.mean.mean(self._seen(x))

    def visible(self, h: Hidden) -> Bernoulli:
        logits = self.bias + self.mean.filters.transpose(h["mean"])
        return Bernoulli(logits=logits, validate_args=False)

    @torch.no_grad()
    def gibbs(self, x: Tensor) -> Tensor:
        """One exact sweep, x → h → x."""
        return flip(self.visible({"mean": flip(self.features(x))}).probs)


class CentredRBM(BinaryRBM):
    """The same model, with hidden units that read x less its mean.

    With thousands of inputs that are often on, a small step of all weights
    otherwise moves a unit's input so far that it never turns on again.
    """

    centre: Tensor

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__(inputs, hidden)
        self.register_buffer("centre", torch.zeros(inputs))

    @torch.no_grad()
    def start_from(self, x: Tensor) -> None:
        """Begin at independent inputs, each on as often as it is in x."""
        self.centre.copy_(x.mean(0))
        self.bias.copy_(self.centre.logit(1e-3))

    def _seen(self, x: Tensor) -> Tensor:
        return x - self.centre
