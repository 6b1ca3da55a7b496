"""Three more ways to form q(z | x) from the views. Only `combine` differs.

So each works with every objective, any number of views, and views missing.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.distributions import Distribution, Normal

from mvtut.devices import widen
from mvtut.errors import InputError, require_choice
from mvtut.multiview.latents import GaussianLatent, Latent
from mvtut.multiview.likelihoods import Likelihood
from mvtut.multiview.model import MMVAE, stand_ins
from mvtut.multiview.networks import mlp

ALL_SUBSETS = 5  # views; with more, MoPoE's 2^M - 1 subsets are thinned out


class MVAE(MMVAE):
    """q(z | x) ∝ p(z) Π q_m(z | x_m): the product of Gaussian experts."""

    def subsets(self, device: torch.device) -> Tensor:
        """(S, M) booleans: the views in each product."""
        return torch.ones(1, len(self.encoders), device=device).bool()

    def combine(self, codes: list[Tensor], present: Tensor) -> Distribution:
        if not isinstance(self.latent, GaussianLatent):
            raise InputError("A product of experts needs a GaussianLatent.")
        experts = self.latent(*torch.stack(codes).chunk(2, -1))  # (M, B, L)
        used = self.subsets(present.device)[..., None] & present
        # Precisions add, and so do precisions times means.
        each = used.unsqueeze(-1) / experts.variance  # (S, M, B, L)
        precision = each.sum(1) + 1 / self.latent.prior().variance
        mean = (each * experts.mean).sum(1) / precision
        both = stand_ins(torch.cat([mean, precision.rsqrt()], -1), used.any(1))
        mean, scale = both.chunk(2, -1)
        return Normal(mean, scale, validate_args=False)


class MoPoE(MVAE):
    """An equal mixture of the products of all non-empty subsets of views.

    With many views it keeps each view alone, all but each, and all.
    """

    def subsets(self, device: torch.device) -> Tensor:
        M = len(self.encoders)
        if M > ALL_SUBSETS:
            alone = torch.eye(M, dtype=torch.bool, device=device)
            return torch.cat([alone, ~alone, super().subsets(device)])
        numbers = torch.arange(2**M, device=device)
        return (numbers[1:, None] >> numbers[:M]) % 2 == 1


class CrossViewVAE(MMVAE):
    """One network reads all views' codes, so it can see that they disagree.

    Encoder m returns `widths[m]` features of any meaning.
    """

    def __init__(
        self,
        encoders: Sequence[nn.Module],
        decoders: Sequence[nn.Module],
        likelihoods: Sequence[Likelihood],
        latent: Latent,
        widths: Sequence[int],
        hidden: int = 256,
    ) -> None:
        super().__init__(encoders, decoders, likelihoods, latent)
        self.widths = list(widths)
        self.fusion = mlp(sum(widths) + len(widths), 2 * latent.size, hidden)

    def combine(self, codes: list[Tensor], present: Tensor) -> Distribution:
        code = widen(self.fusion(side_by_side(codes, present)))
        return self.latent(*code[None].chunk(2, -1))

    def expert(self, m: int, x: Tensor) -> Distribution:
        """q(z | x_m alone), which is useful if training left views out."""
        views = [x if k == m else None for k in range(len(self.encoders))]
        code = self.fusion(side_by_side(*self.encode(views)))
        return self.latent(*widen(code).chunk(2, -1))


def side_by_side(codes: list[Tensor], present: Tensor) -> Tensor:
    """All codes in one row, 0 where absent, and then a flag for each view."""
    kept = [c * here[:, None] for c, here in zip(codes, present, strict=True)]
    return torch.cat([*kept, present.T.to(kept[0])], 1)


POSTERIORS = {"moe": MMVAE, "poe": MVAE, "mopoe": MoPoE, "cross": CrossViewVAE}


def assemble(
    posterior: str,
    trunks: Sequence[nn.Module],
    widths: Sequence[int],
    decoders: Sequence[nn.Module],
    likelihoods: Sequence[Likelihood],
    latent: Latent,
) -> MMVAE:
    """Any of the `POSTERIORS`, on trunks that return `widths` features."""
    require_choice("posterior", posterior, POSTERIORS)
    if posterior == "cross":
        return CrossViewVAE(trunks, decoders, likelihoods, latent, widths)
    experts = [
        nn.Sequential(trunk, mlp(width, 2 * latent.size, 256))
        for trunk, width in zip(trunks, widths, strict=True)
    ]
    return POSTERIORS[posterior](experts, decoders, likelihoods, latent)
