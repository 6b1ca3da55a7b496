"""Learn log p(x_m | the other views) / p(x_m), by picking x_m out of a batch.

The softmax that best tells an item's own view from other items' has that
ratio as its logits. It is high if the view belongs, and low if it does not.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mvtut.devices import widen
from mvtut.multiview.posteriors import side_by_side

KEY = 32  # numbers
CROWD = 256  # views of other items, kept to compare with after training
SHARPNESS = 10.0  # the largest logit


class Agreement(nn.Module):
    """Each view has a key, which the other views must guess."""

    crowd: Tensor  # (M, CROWD, KEY)

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.keys = nn.ModuleList(nn.Linear(w, KEY) for w in widths)
        self.guess = nn.ModuleList(
            nn.Linear(sum(widths) + len(widths), KEY) for _ in widths
        )
        self.register_buffer("crowd", torch.zeros(len(widths), CROWD, KEY))

    def _keys(self, codes: list[Tensor]) -> Tensor:
        keys = [key(code) for key, code in zip(self.keys, codes, strict=True)]
        return F.normalize(widen(torch.stack(keys)), dim=-1)  # (M, B, KEY)

    def _guesses(self, codes: list[Tensor], present: Tensor) -> Tensor:
        views = torch.arange(len(codes), device=present.device)[:, None]
        guesses = [
            guess(side_by_side(codes, present & (views != m)))
            for m, guess in enumerate(self.guess)
        ]
        return SHARPNESS * F.normalize(widen(torch.stack(guesses)), dim=-1)

    def loss(
        self, codes: list[Tensor], present: Tensor, doubt: float = 0.0
    ) -> Tensor:
        """The mean of -log P(own view), over the views that can be judged.

        A share `doubt` of the items may be mismatched. Those are allowed to
        pick at random, so that the network has no need to memorise them.
        """
        logits = self._guesses(codes, present) @ self._keys(codes).mT
        logits = widen(logits).masked_fill(~present[:, None], -1e4)
        own = logits.log_softmax(-1).diagonal(dim1=1, dim2=2)  # (M, B)
        chance = doubt / present.shape[1] + 1e-30
        costs = -((1 - doubt) * own.exp() + chance).log()
        judged = judgeable(present)
        return costs.where(judged, 0).sum() / judged.sum().clamp(min=1)

    @torch.no_grad()
    def remember(self, codes: list[Tensor], present: Tensor) -> None:
        """Keep some training items' keys, for `forward` to compare with."""
        for m, keys in enumerate(self._keys(codes)):
            keys = keys[present[m]] if present[m].any() else keys
            self.crowd[m] = keys[torch.arange(CROWD) % len(keys)]

    def forward(self, codes: list[Tensor], present: Tensor) -> Tensor:
        """The log ratio for each view of each item: (M, B)."""
        guesses = self._guesses(codes, present)
        others = (guesses @ self.crowd.mT).logsumexp(-1) - math.log(CROWD)
        return (guesses * self._keys(codes)).sum(-1) - others


def judgeable(present: Tensor) -> Tensor:
    """A view can be the odd one only beside another: (M, B) booleans."""
    return present & (present.sum(0) > 1)
