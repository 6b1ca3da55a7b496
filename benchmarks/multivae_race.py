"""Train MultiVae's MMVAE on the pairs that race.py wrote, against a clock.

At each of the given times it writes every image's latent, off the clock.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from measure import seconds
from multivae.models import MMVAE
from multivae_models import mmvae, stepper
from torch import Tensor, nn


def standardise(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    x = inputs[0] - inputs[0].mean((2, 3), keepdim=True)
    return x / (x.square().mean((1, 2, 3), keepdim=True).sqrt() + 0.02)


def with_short_recipe(mean_digit: Tensor) -> MMVAE:
    """As much of mvtut's recipe as its options and networks admit."""
    # Its Bernoulli refuses grey levels otherwise.
    torch.distributions.Distribution.set_default_validate_args(False)
    model = mmvae(
        K=1,
        loss="iwae_looser",
        prior_and_posterior_dist="normal",
        decoders_dist={"mnist": "bernoulli", "svhn": "laplace"},
        rescale_factors={"mnist": 10.0, "svhn": 1.0},
    )
    model.encoders["svhn"].register_forward_pre_hook(standardise)
    mnist, svhn = model.encoders.values()
    for layer in mnist.hidden[0], *svhn.enc[::2]:
        nn.init.kaiming_normal_(layer.weight)
        nn.init.zeros_(layer.bias)
    pixels = model.decoders["mnist"].pixels
    del pixels[1]  # its Bernoulli takes logits
    pixels[0].bias.data = mean_digit.flatten().logit(eps=0.01)
    return model


def main(folder: str, recipe: str, k: int, times: list[float]) -> None:
    torch.manual_seed(0)
    stored = np.load(Path(folder, "pairs.npz"))
    data = {name: torch.tensor(array) for name, array in stored.items()}
    if recipe == "short":
        model = with_short_recipe(data["train_mnist"][:2000].mean(0))
        step, size = stepper(model, 3e-3), 64
    else:
        model = mmvae(K=k)
        step, size = stepper(model, 1e-3), 128

    def learn(rows: Tensor) -> None:
        step(data["train_mnist"][rows[:, 0]], data["train_svhn"][rows[:, 1]])

    batches, spent, marks = iter(data.pop("rows").split(size)), 0.0, []
    for index, time in enumerate(times):
        while spent < time:
            spent += seconds(lambda: learn(next(batches)))
        with torch.no_grad():
            latents = {
                name: torch.cat(
                    [
                        model.encoders[name.split("_")[1]](part).embedding
                        for part in images.split(256)
                    ]
                )
                for name, images in data.items()
                if not name.startswith("train")
            }
        np.savez(Path(folder, f"latents{index}.npz"), **latents)  # type: ignore[arg-type]
        marks.append(spent)
    print(json.dumps(marks))


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
