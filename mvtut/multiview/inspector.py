"""What `MultiViewVAE` trains: a VAE, two witnesses, and a classifier."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mvtut.multiview.agreement import Agreement, judgeable
from mvtut.multiview.calibration import Calibration
from mvtut.multiview.correlation import Correlation
from mvtut.multiview.model import MMVAE
from mvtut.multiview.objectives import bound

SWAPS, DROPS = 0.3, 0.2  # the share of items, and of views, in training
DOUBT = 0.1  # the share of mismatches that screening may have missed
Codes = list[Tensor] | None  # the encoders' outputs, if they are at hand


def presence(views: Sequence[Tensor]) -> Tensor:
    """(M, n) booleans: a view is missing where all its cells are."""
    return torch.stack([~x.isnan().all(1) for x in views])


def some_of(present: Tensor) -> Tensor:
    """Views dropped at random, but never an item's last."""
    draws = torch.rand(present.shape, device=present.device) * present
    return present & ((draws > DROPS) | (draws == draws.amax(0)))


def swap_some(codes: list[Tensor], present: Tensor) -> list[Tensor]:
    """In some items, one view's code becomes that of the batch's last item.

    Encoders treat rows separately, so this is as good as swapping inputs.
    """
    M, B = present.shape
    draws = torch.rand(M, B, device=present.device) * judgeable(present)
    chosen = (draws > 0) & (draws == draws.amax(0)) & present.roll(1, 1)
    chosen &= torch.rand(B, device=present.device) < SWAPS
    return [
        code.roll(1, 0).where(swap[:, None], code)
        for code, swap in zip(codes, chosen, strict=True)
    ]


class Inspector(nn.Module):
    """Views are coded, flat tensors, with NaN for what is missing."""

    def __init__(
        self, vae: MMVAE, widths: Sequence[int], classes: int, robust: bool
    ) -> None:
        super().__init__()
        self.vae, self.robust = vae, robust
        self.agreement = Agreement(vae.widths)
        self.classifier = nn.Linear(vae.latent.size, max(1, classes))
        self.correlation = Correlation(widths)
        self.calibration = Calibration(len(widths), 3).requires_grad_(False)

    def loss(self, views: list[Tensor], labels: Tensor) -> Tensor:
        """`labels` is -1 where there is none."""
        codes, _ = self.vae.encode(views)
        seen = some_of(presence(views))
        given = swap_some(codes, seen) if self.robust else codes
        q = self.vae.combine(given, seen)
        logits = self.classifier(q.rsample().mean(0))
        labelled = F.cross_entropy(
            logits, labels, ignore_index=-1, reduction="none"
        )
        return (
            -bound(self.vae, q, views).mean() / 20
            + self.agreement.loss(codes, seen, DOUBT)
            + 2 * labelled.mean()
        )

    def scores(
        self, views: list[Tensor], present: Tensor, codes: Codes = None
    ) -> Tensor:
        """What the witnesses say of each view: (n, M, 3)."""
        linear = self.correlation(self.correlation.reduce(views), present)
        learnt = self.agreement(codes or self.vae.encode(views)[0], present)
        return torch.cat([linear, learnt.T[..., None]], -1)

    def verdict(
        self, views: list[Tensor], rate: float, codes: Codes = None
    ) -> Tensor:
        """The probability of no mismatch, then of each view being odd."""
        present = presence(views)
        scores = self.scores(views, present, codes)
        return self.calibration(scores, judgeable(present).T, rate)

    def expect(
        self,
        read: Callable[[Tensor], Tensor],
        views: list[Tensor],
        rate: float,
    ) -> Tensor:
        """`read` of the latent mean, averaged over which view to leave out."""
        codes, present = self.vae.encode(views)[0], presence(views)
        index = torch.arange(len(views))[:, None]
        answers = [
            read(
                self.vae.combine(codes, present & (index != odd)).mean.mean(0)
            )
            for odd in range(-1, len(views))
        ]
        weights = self.verdict(views, rate, codes).T[..., None]
        return (weights * torch.stack(answers)).sum(0)
