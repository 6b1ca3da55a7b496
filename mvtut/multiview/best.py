"""`best`, our recipe for MNIST–SVHN, with a switch for each of its changes."""

from dataclasses import dataclass
from typing import Any, Literal, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mvtut import compiling
from mvtut.devices import device_of, precision_for, widen
from mvtut.multiview import networks
from mvtut.multiview.agreement import Agreement
from mvtut.multiview.augmentation import jitter
from mvtut.multiview.latents import GaussianLatent
from mvtut.multiview.likelihoods import Bernoulli, Laplace
from mvtut.multiview.objectives import bound
from mvtut.multiview.pairs import Pairs, as_float
from mvtut.multiview.posteriors import assemble, side_by_side
from mvtut.processes import portion
from mvtut.training import History, ShuffledRows, train, warm_up_and_decay

LATENT, FEATURES = 20, 256
WEIGHT = 30.0  # of each extra loss, in nats of the bound


@dataclass(frozen=True)
class Variant:
    """The defaults are `best`."""

    svhn_decoder: bool = False
    deep: bool = True  # trunks with batch norm, in place of the paper's
    posterior: str = "cross"
    partners: int = 8  # other MNIST digits of the class, as the target
    alarm: bool = True  # also predict which view was swapped
    agreement: bool = True
    objective: Literal["robust", "usual", "supervised"] = "robust"


def _trunks(deep: bool) -> list[nn.Sequential]:
    if deep:
        small = (16, 4, 2), (32, 4, 2), (64, 3, 2)
        large = (32, 4, 2), (64, 4, 2), (64, 3, 1), (128, 4, 2)
        trunks = [
            networks.trunk((1, 28, 28), small, FEATURES),
            networks.trunk((3, 32, 32), large, FEATURES),
        ]
    else:
        trunks = [
            networks.mnist_encoder(FEATURES),
            networks.svhn_encoder(FEATURES),
        ]
        for trunk in trunks:
            networks.kaiming_init(trunk)
    trunks[1].insert(0, networks.Standardise())
    return trunks


class DigitReader(nn.Module):
    """A multi-view VAE, and the two heads that read its encoders' codes."""

    def __init__(
        self, variant: Variant, mean_digit: Tensor | None = None
    ) -> None:
        super().__init__()
        self.variant = variant
        decoders = [networks.mnist_decoder(LATENT), nn.Sequential()]
        if mean_digit is not None:
            last = cast(nn.Linear, decoders[0][2])
            last.bias.data = mean_digit.flatten().logit(eps=0.01)
        if variant.svhn_decoder:
            decoders[1] = networks.svhn_decoder(LATENT).append(nn.Sigmoid())
        self.vae = assemble(
            variant.posterior,
            _trunks(variant.deep),
            [FEATURES] * 2,
            decoders,
            [Bernoulli(10.0), Laplace(0.75)],
            GaussianLatent(LATENT),
        )
        # Its classes: no swap, MNIST swapped, SVHN swapped, and both.
        self.alarm = networks.mlp(sum(self.vae.widths) + 2, 4, 256)
        self.agreement = Agreement(self.vae.widths)

    def loss(
        self,
        inputs: list[Tensor],
        targets: list[Tensor | None],
        swapped: Tensor,
        labels: Tensor,
    ) -> Tensor:
        codes, present = self.vae.encode(inputs)
        q = self.vae.combine(codes, present)
        if self.variant.objective == "supervised":  # ten latents are logits
            return WEIGHT * F.cross_entropy(q.mean[0, :, :10], labels)
        total = -bound(self.vae, q, targets).mean()
        if self.variant.alarm:
            logits = widen(self.alarm(side_by_side(codes, present)))
            which = swapped[:, 0] + 2 * swapped[:, 1]
            total = total + WEIGHT * F.cross_entropy(logits, which)
        if self.variant.agreement:
            matched = present & ~swapped.any(1)
            total = total + 2 * WEIGHT * self.agreement.loss(codes, matched)
        return total


def fit_reader(
    reader: DigitReader,
    pairs: Pairs,
    steps: int,
    batch_size: int,
    seed: int = 0,
    **loop: Any,
) -> History:
    """Labels choose partners, and reach the loss only if it is supervised."""
    variant, device = reader.variant, device_of(reader)
    classes = torch.from_numpy(pairs.classes[0]).to(device)
    members, counts = classes.argsort(stable=True), classes.bincount()
    starts = counts.cumsum(0) - counts
    order = ShuffledRows(len(pairs), batch_size, seed, device)
    pairs = pairs.to(device)

    def partners(rows: Tensor) -> Tensor:
        """Other digits of these rows' classes, averaged.

        The Bernoulli log-likelihood is linear in its target, so scoring the
        average is the same as averaging the scores.
        """
        c = classes[rows, None]
        picks = torch.randint(2**40, (len(c), variant.partners), device=device)
        chosen = members[starts[c] + picks % counts[c]]
        return as_float(pairs.views[0][chosen]).mean(1)

    def batch(step: int) -> tuple[Any, ...]:
        items = pairs[portion(order(step))]
        wanted = items if variant.objective == "usual" else items.restored()
        mnist, svhn = wanted.inputs()
        targets = [
            partners(wanted.shown[:, 0]) if variant.partners else mnist,
            svhn if variant.svhn_decoder else None,
        ]
        inputs = [
            jitter(x).contiguous(memory_format=torch.channels_last)
            for x in items.inputs()
        ]
        return inputs, targets, items.swapped, classes[items.clean[:, 0]]

    loop["compiled"] = compiling.chosen(loop.get("compiled"), device, steps)
    optimizer = torch.optim.AdamW(
        reader.parameters(), 4e-3, (0.9, 0.99), weight_decay=0.05, fused=True
    )
    return train(
        reader,
        batch,
        lambda item: reader.loss(*item),
        optimizer,
        steps,
        schedule=warm_up_and_decay,
        seed=seed,
        precision=precision_for(pairs.views),
        **loop,
    )
