"""The networks and the likelihood that a coded view gets by default."""

import math

import torch
from torch import Tensor, nn

from mvtut.errors import InputError
from mvtut.multiview.columns import Coder
from mvtut.multiview.likelihoods import Likelihood
from mvtut.multiview.networks import mlp, trunk

FEATURES = 128
WORTH = 30  # a wider view counts as much as this many columns


class Cells(Likelihood):
    """Gaussian numbers of learnt scales, then categories. NaN is left out."""

    def __init__(self, numbers: int, blocks: list[int]) -> None:
        super().__init__(min(1, WORTH / (numbers + len(blocks))))
        self.sizes = [numbers, *blocks]
        self.raw_scale = nn.Parameter(torch.zeros(numbers))

    def forward(self, output: Tensor, x: Tensor) -> Tensor:
        means, *logits = output.split(self.sizes, -1)
        numbers, *one_hots = x.nan_to_num().split(self.sizes, -1)
        # The floor keeps a constant column from earning without limit.
        scale = 0.1 + (5 * self.raw_scale).exp()
        log_p = -((means - numbers) / scale).square() / 2 - scale.log()
        known = ~x[:, : self.sizes[0]].isnan()
        total = ((log_p - math.log(math.tau) / 2) * known).sum(-1)
        for scores, one_hot in zip(logits, one_hots, strict=True):
            total = total + (one_hot * scores.log_softmax(-1)).sum(-1)
        return total

    def mean(self, output: Tensor) -> Tensor:
        means, *logits = output.split(self.sizes, -1)
        return torch.cat([means, *(s.softmax(-1) for s in logits)], -1)


class WholeRows(Likelihood):
    """Any likelihood, on the rows that have no NaN, in the view's shape."""

    def __init__(self, inner: Likelihood) -> None:
        super().__init__(inner.weight)
        self.inner = inner

    def forward(self, output: Tensor, x: Tensor) -> Tensor:
        return self.inner(output, x.nan_to_num()) * ~x.isnan().any(1)

    def mean(self, output: Tensor) -> Tensor:
        return self.inner.mean(output)


class Unpack(nn.Module):
    """From coded rows to a network's input, with 0 for what is missing."""

    def __init__(self, shape: list[int], channels_first: bool = False) -> None:
        super().__init__()
        self.shape, self.channels_first = shape, channels_first

    def forward(self, x: Tensor) -> Tensor:
        x = x.nan_to_num().view(len(x), *self.shape)
        return x.movedim(-1, 1) if self.channels_first else x


def width(coder: Coder) -> int:
    return coder.numbers + sum(coder.blocks)


def encoder(coder: Coder, own: nn.Module | None = None) -> nn.Sequential:
    """From coded rows to features, through the user's `own` module if any."""
    if own is not None:
        shape = [width(coder)] if coder.columns else coder.shape
        return nn.Sequential(Unpack(shape), own, nn.Flatten())
    if image := coder.image:
        last = len(coder.shape) == 3 and image != coder.shape
        halvings = min(5, max(2, round(math.log2(min(image[1:]) / 4))))
        layers = [(min(16 << k, 64), 4, 2) for k in range(halvings)]
        return nn.Sequential(
            Unpack(coder.shape if last else image, last),
            trunk(image, layers, FEATURES),
        )
    return nn.Sequential(
        Unpack([width(coder)]),
        # Wide views can spare some cells, and overfit if they keep them all.
        nn.Dropout(0.1 if width(coder) > WORTH else 0.0),
        nn.Linear(width(coder), 2 * FEATURES),
        nn.SiLU(),
        nn.Linear(2 * FEATURES, FEATURES),
        nn.SiLU(),
    )


@torch.no_grad()
def count_features(coder: Coder, network: nn.Module) -> int:
    try:
        return network.eval()(torch.zeros(2, width(coder))).shape[1]
    except RuntimeError as error:
        raise InputError(
            f"{coder.name} does not fit its encoder: {error}"
        ) from error


def decoder(coder: Coder, latent: int, own: nn.Module | None) -> nn.Sequential:
    if own is not None:
        return nn.Sequential(own, nn.Flatten())
    return mlp(latent, width(coder), FEATURES)


def likelihood(coder: Coder, own: Likelihood | None) -> Likelihood:
    return (
        Cells(coder.numbers, coder.blocks) if own is None else WholeRows(own)
    )
