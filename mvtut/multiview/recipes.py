"""The named recipes for MNIST–SVHN, and the model that each one builds."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, cast

import torch
from torch import Tensor, nn

from mvtut import checkpoint
from mvtut.errors import require_choice
from mvtut.multiview import networks
from mvtut.multiview.fitting import Optimisation
from mvtut.multiview.latents import GaussianLatent, LaplaceLatent
from mvtut.multiview.likelihoods import Bernoulli, Laplace, Likelihood
from mvtut.multiview.model import MMVAE


@dataclass(frozen=True)
class Design:
    """What surrounds the networks. The defaults are MMVAE's values."""

    latent_size: int = 20
    latent: Literal["laplace", "gaussian"] = "laplace"
    mnist_likelihood: Literal["laplace", "bernoulli"] = "laplace"
    scale: float = 0.75  # of the Laplace likelihoods
    mnist_weight: float = 3072 / 784  # as if both views had SVHN's size
    standardise: bool = False  # each SVHN image, before its encoder
    careful_start: bool = False  # Kaiming weights, MNIST's mean as a bias

    def __post_init__(self) -> None:
        require_choice("latent", self.latent, ("laplace", "gaussian"))
        require_choice(
            "likelihood", self.mnist_likelihood, ("laplace", "bernoulli")
        )


@dataclass(frozen=True)
class Recipe:
    design: Design
    optimisation: Optimisation


RECIPES = {
    # What the paper states, and MMVAE's choices where it is silent.
    "paper": Recipe(Design(), Optimisation()),
    # Ours, for a few thousand steps; chosen on held-out training images.
    "short": Recipe(
        Design(
            latent="gaussian",
            mnist_likelihood="bernoulli",
            mnist_weight=10.0,
            standardise=True,
            careful_start=True,
        ),
        Optimisation(k=1, learning_rate=3e-3, decay=True, jitter=0.12),
    ),
}


def digit_model(design: Design, mean_digit: Tensor | None = None) -> MMVAE:
    """An untrained model of MNIST (view 0) and SVHN (view 1).

    A careful start makes the MNIST decoder begin at `mean_digit`, an image
    of intensities in [0, 1], if one is given.
    """
    L = design.latent_size
    encoders = [networks.mnist_encoder(2 * L), networks.svhn_encoder(2 * L)]
    decoders = [networks.mnist_decoder(L), networks.svhn_decoder(L)]
    if design.careful_start:
        for network in encoders + decoders:
            networks.kaiming_init(network)
        if mean_digit is not None:
            with torch.no_grad():
                bias = cast(nn.Linear, decoders[0][2]).bias
                bias.copy_(mean_digit.flatten().logit(eps=0.01))
    if design.standardise:
        encoders[1].insert(0, networks.Standardise())

    mnist: Likelihood
    if design.mnist_likelihood == "bernoulli":
        mnist = Bernoulli(design.mnist_weight)
    else:
        mnist = Laplace(design.scale, design.mnist_weight)
        decoders[0].append(nn.Sigmoid())
    decoders[1].append(nn.Sigmoid())
    family = {"laplace": LaplaceLatent, "gaussian": GaussianLatent}
    likelihoods = [mnist, Laplace(design.scale)]
    return MMVAE(encoders, decoders, likelihoods, family[design.latent](L))


def save_digit_model(
    path: str | Path, model: MMVAE, design: Design, **notes: Any
) -> None:
    """Write the weights with their design; `notes` are any JSON values."""
    info = {"design": asdict(design), **notes}
    checkpoint.save(path, "digit model", model.state_dict(), info)


def load_digit_model(path: str | Path) -> MMVAE:
    """A model that `mvtut run digits` wrote, on the CPU."""
    return checkpoint.rebuild(
        path, "digit model", lambda info: digit_model(Design(**info["design"]))
    )
