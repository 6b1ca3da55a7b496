"""MMVAE: an encoder and a decoder for each view, and one shared latent.

Shi, Siddharth, Paige and Torr (2019). Shapes are written with M views,
K samples, B items and L latent dimensions.
"""

import math
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.distributions import Distribution

from mvtut.devices import widen
from mvtut.errors import InputError
from mvtut.multiview.latents import Latent
from mvtut.multiview.likelihoods import Likelihood

Views = Sequence[Tensor | None]  # None stands for a missing view


def count_items(views: Views, expected: int, name: str = "views") -> int:
    """The number of rows, which all `expected` views must share."""
    if isinstance(views, Tensor) or len(views) != expected:
        given = "a bare tensor" if isinstance(views, Tensor) else len(views)
        raise InputError(
            f"Expected a list of {expected} {name}, one tensor for each "
            f"view, but got {given}."
        )
    for m, view in enumerate(views):
        usable = isinstance(view, Tensor) and view.dtype != torch.uint8
        if not usable and view is not None:
            raise InputError(
                f"View {m} of the {name} must be a tensor, with bytes scaled "
                "to floats: use torch.as_tensor(x), and divide bytes by 255."
            )
    lengths = [len(view) for view in views if view is not None]
    if len(set(lengths)) != 1 or not lengths[0]:
        raise InputError(
            f"The {name} have {lengths} rows. Each needs one row for each "
            "item, in the same order."
        )
    return lengths[0]


class MMVAE(nn.Module):
    """p(x, z) = p(z) Π p(x_m | z), and q(z | x) = 1/M Σ q_m(z | x_m).

    Encoders map (B, ...) to (B, 2L), and decoders map (B, L) back to their
    view's shape. With one view this is the ordinary VAE.

    >>> from mvtut.multiview import Gaussian, GaussianLatent
    >>> model = MMVAE(
    ...     encoders=[nn.Linear(5, 4), nn.Linear(3, 4)],
    ...     decoders=[nn.Linear(2, 5), nn.Linear(2, 3)],
    ...     likelihoods=[Gaussian(), Gaussian()],
    ...     latent=GaussianLatent(2),
    ... )
    >>> model.decode(1, model.expert(0, torch.rand(7, 5)).mean).shape
    torch.Size([7, 3])
    """

    def __init__(
        self,
        encoders: Sequence[nn.Module],
        decoders: Sequence[nn.Module],
        likelihoods: Sequence[Likelihood],
        latent: Latent,
    ) -> None:
        super().__init__()
        if not 0 < len(encoders) == len(decoders) == len(likelihoods):
            raise InputError(
                "Each view needs an encoder, a decoder and a likelihood, but "
                f"there are {len(encoders)}, {len(decoders)} and "
                f"{len(likelihoods)}."
            )
        self.encoders = nn.ModuleList(encoders)
        self.decoders = nn.ModuleList(decoders)
        self.likelihoods = nn.ModuleList(likelihoods)
        self.latent = latent
        self.widths = [2 * latent.size] * len(encoders)  # of their outputs

    def _encode(self, m: int, x: Tensor) -> Tensor:
        if x.is_floating_point():
            x = x.to(self.latent.prior_scale.dtype)
        code = self.encoders[m](x)
        if code.shape != (len(x), self.widths[m]):
            raise InputError(
                f"Encoder {m} returned shape {tuple(code.shape)}, not "
                f"{(len(x), self.widths[m])}. An expert needs "
                f"{self.latent.size} means, then as many raw scales."
            )
        return widen(code)

    def encode(self, views: Views) -> tuple[list[Tensor], Tensor]:
        """Each encoder's output, and (M, B) booleans: which views are here."""
        n = count_items(views, len(self.encoders))
        like = self.latent.prior_scale
        present = like.new_ones(len(views), n, dtype=torch.bool)
        codes = []
        for m, x in enumerate(views):
            if x is None:
                present[m] = False
                codes.append(like.new_zeros(n, self.widths[m]))
            else:
                codes.append(self._encode(m, x))
        return codes, present

    def combine(self, codes: list[Tensor], present: Tensor) -> Distribution:
        """The components that q(z | x) mixes equally: (components, B, L).

        Here they are the experts. An item may lack some views, but not all.
        """
        return self.latent(
            *stand_ins(torch.stack(codes), present).chunk(2, -1)
        )

    def experts(self, views: Views) -> Distribution:
        """`combine` of `encode`. For this class, of shape (M, B, L)."""
        return self.combine(*self.encode(views))

    def expert(self, m: int, x: Tensor) -> Distribution:
        """q_m(z | x_m), of shape (B, L)."""
        return self.latent(*self._encode(m, x).chunk(2, -1))

    def decode(self, m: int, z: Tensor) -> Tensor:
        """The mean of p(x_m | z), for z of shape (B, L)."""
        likelihood = cast(Likelihood, self.likelihoods[m])
        return likelihood.mean(widen(self.decoders[m](z)))

    def log_joint(
        self, views: Views, z: Tensor, weighted: bool = True
    ) -> Tensor:
        """log p(z) + Σ λ_m log p(x_m | z), from (..., B, L) to (..., B)."""
        total = self.latent.prior().log_prob(z).sum(-1)
        for m, x in enumerate(views):
            if x is None:
                continue
            output = widen(self.decoders[m](z.flatten(0, -2)))
            if output.shape[1:] != x.shape[1:]:
                raise InputError(
                    f"Decoder {m} gives items of shape "
                    f"{tuple(output.shape[1:])}, but those of view {m} have "
                    f"shape {tuple(x.shape[1:])}."
                )
            likelihood = cast(Likelihood, self.likelihoods[m])
            log_p = likelihood(output.unflatten(0, (-1, len(x))), x)
            weight = likelihood.weight if weighted else 1.0
            total = total + weight * log_p.view(total.shape)
        return total


def stand_ins(components: Tensor, present: Tensor) -> Tensor:
    """Of (S, B, ...), each absent component replaced by one that is present.

    Any mixture is a valid q, and this one keeps all items' shapes alike.
    """
    slots = torch.arange(len(present), device=present.device)[:, None]
    order = (~present).byte().argsort(dim=0, stable=True)  # present first
    turn = (~present).cumsum(0) % present.sum(0).clamp(min=1)
    source = slots.where(present, order.gather(0, turn))
    return components.take_along_dim(source.unsqueeze(-1), 0)


def log_mixture(experts: Distribution, z: Tensor) -> Tensor:
    """log 1/M Σ q_m(z | x_m), from (..., B, L) to (..., B)."""
    log_q = experts.log_prob(z.unsqueeze(-3)).sum(-1)  # (..., M, B)
    return log_q.logsumexp(-2) - math.log(log_q.shape[-2])
