"""MultiVae's MMVAE on the paper's networks. Its environment has no mvtut."""

from collections.abc import Callable
from typing import Any

import torch
from multivae.data.datasets.base import DatasetOutput
from multivae.models import MMVAE, MMVAEConfig
from multivae.models.base import BaseAEConfig
from multivae.models.nn.svhn import Decoder_VAE_SVHN, Encoder_VAE_SVHN
from pythae.models.base.base_utils import ModelOutput
from pythae.models.nn.base_architectures import BaseDecoder, BaseEncoder
from torch import Tensor, nn

LATENT = 20


class MnistEncoder(BaseEncoder):
    """Table I. MultiVae's own SVHN networks are those of Table II."""

    def __init__(self) -> None:
        super().__init__()
        self.latent_dim = LATENT
        self.hidden = nn.Sequential(nn.Linear(784, 400), nn.ReLU(True))
        self.heads = nn.Linear(400, 2 * LATENT)

    def forward(self, x: Tensor) -> ModelOutput:
        mean, scale = self.heads(self.hidden(x.flatten(1))).chunk(2, -1)
        return ModelOutput(embedding=mean, log_covariance=scale)


class MnistDecoder(BaseDecoder):
    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Sequential(nn.Linear(LATENT, 400), nn.ReLU(True))
        self.pixels = nn.Sequential(nn.Linear(400, 784), nn.Sigmoid())

    def forward(self, z: Tensor) -> ModelOutput:
        pixels = self.pixels(self.hidden(z))
        return ModelOutput(reconstruction=pixels.view(-1, 1, 28, 28))


def mmvae(**options: Any) -> MMVAE:
    shapes = {"mnist": (1, 28, 28), "svhn": (3, 32, 32)}
    paper = {
        "decoders_dist": dict.fromkeys(shapes, "laplace"),
        "decoder_dist_params": {view: {"scale": 0.75} for view in shapes},
    }
    config = MMVAEConfig(
        n_modalities=2,
        latent_dim=LATENT,
        input_dims=shapes,
        uses_likelihood_rescaling=True,
        **paper | options,
    )
    svhn = BaseAEConfig(input_dim=shapes["svhn"], latent_dim=LATENT)
    return MMVAE(
        config,
        {"mnist": MnistEncoder(), "svhn": Encoder_VAE_SVHN(svhn)},
        {"mnist": MnistDecoder(), "svhn": Decoder_VAE_SVHN(svhn)},
    )


def stepper(model: MMVAE, rate: float) -> Callable[[Tensor, Tensor], None]:
    optimizer = torch.optim.Adam(model.parameters(), rate, amsgrad=True)

    def step(mnist: Tensor, svhn: Tensor) -> None:
        optimizer.zero_grad()
        batch = DatasetOutput(data={"mnist": mnist, "svhn": svhn})
        model(batch).loss.backward()
        optimizer.step()

    return step
