"""Time MultiVae's MMVAE. Runs in an environment that has no mvtut."""

import json
import sys

import torch
from measure import time_steps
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


def main(loss: str, k: int, batch_size: int) -> None:
    shapes = {"mnist": (1, 28, 28), "svhn": (3, 32, 32)}
    config = MMVAEConfig(
        n_modalities=2,
        latent_dim=LATENT,
        input_dims=shapes,
        uses_likelihood_rescaling=True,
        decoders_dist={view: "laplace" for view in shapes},
        decoder_dist_params={view: {"scale": 0.75} for view in shapes},
        K=k,
        loss=loss,
    )
    svhn = BaseAEConfig(input_dim=shapes["svhn"], latent_dim=LATENT)
    model = MMVAE(
        config,
        {"mnist": MnistEncoder(), "svhn": Encoder_VAE_SVHN(svhn)},
        {"mnist": MnistDecoder(), "svhn": Decoder_VAE_SVHN(svhn)},
    )
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, amsgrad=True)
    views = {v: torch.rand(batch_size, *shape) for v, shape in shapes.items()}

    def step() -> None:
        optimizer.zero_grad()
        model(DatasetOutput(data=views)).loss.backward()
        optimizer.step()

    parameters = sum(p.numel() for p in model.parameters() if p.requires_grad)
    print(json.dumps(time_steps(step) | {"parameters": parameters}))


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
