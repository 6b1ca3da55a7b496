"""Supervised digit classifiers, which say what a generated image shows."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mvtut.devices import seeded
from mvtut.multiview import networks
from mvtut.multiview.augmentation import jitter
from mvtut.multiview.evaluation import Judge
from mvtut.multiview.pairs import Pairs
from mvtut.training import ShuffledRows, amsgrad, train, warm_up_and_decay


def train_judges(
    pairs: Pairs, steps: int, seed: int, device: torch.device
) -> list[Judge]:
    """The MNIST and SVHN encoders, trained on the clean views' labels."""
    with seeded(seed):
        mnist, svhn = networks.mnist_encoder(10), networks.svhn_encoder(10)
        networks.kaiming_init(mnist)
        networks.kaiming_init(svhn)
    svhn.insert(0, networks.Standardise())
    judges = nn.ModuleList([mnist, svhn]).to(device)
    pairs = pairs.to(device)
    order = ShuffledRows(len(pairs), 128, seed, device)
    labels = torch.from_numpy(pairs.labels).to(device)

    def batch(step: int) -> tuple[list[Tensor], Tensor]:
        rows = order(step)
        return [jitter(x) for x in pairs[rows].targets()], labels[rows]

    def loss(data: tuple[list[Tensor], Tensor]) -> Tensor:
        (a, b), labels = data
        return F.cross_entropy(mnist(a), labels) + F.cross_entropy(
            svhn(b), labels
        )

    train(
        judges,
        batch,
        loss,
        amsgrad(judges, 3e-3),
        steps,
        schedule=warm_up_and_decay,
        seed=seed,
        precision="auto",
        progress="judges",
    )
    return [mnist, svhn]
