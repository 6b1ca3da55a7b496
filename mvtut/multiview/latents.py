"""Families for the prior p(z) and the experts q(z | x).

An encoder returns 2L numbers: L means, then L raw scales. The family says
which distribution they stand for.
"""

import torch
from torch import Tensor, distributions, nn
from torch.distributions import Distribution
from torch.nn import functional as F


class Latent(nn.Module):
    """L = `size` independent coordinates, under a prior centred on 0."""

    def __init__(self, size: int, learn_prior: bool = True) -> None:
        super().__init__()
        self.size = size
        self.prior_scale = nn.Parameter(torch.zeros(size), learn_prior)

    def forward(self, mean: Tensor, raw_scale: Tensor) -> Distribution:
        raise NotImplementedError

    def prior(self) -> Distribution:
        return self(torch.zeros_like(self.prior_scale), self.prior_scale)


class GaussianLatent(Latent):
    """Normal, with a standard deviation of 1 where the raw scale is 0."""

    def forward(self, mean: Tensor, raw_scale: Tensor) -> Distribution:
        # Softplus grows linearly, where exp would overflow after a bad step.
        scale = F.softplus(raw_scale) / F.softplus(raw_scale.new_zeros(()))
        scale = scale.clamp(min=1e-6)
        return distributions.Normal(mean, scale, validate_args=False)


class LaplaceLatent(Latent):
    """MMVAE's choice: Laplace, with scales that average 1."""

    def forward(self, mean: Tensor, raw_scale: Tensor) -> Distribution:
        scale = raw_scale.softmax(-1) * self.size + 1e-6
        return distributions.Laplace(mean, scale, validate_args=False)
