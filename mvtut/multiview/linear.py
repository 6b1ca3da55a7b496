"""A linear-Gaussian model, in which every bound has an exact answer."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.distributions import MultivariateNormal

from mvtut.multiview.latents import GaussianLatent
from mvtut.multiview.likelihoods import Gaussian
from mvtut.multiview.model import MMVAE


class LinearGaussian(MMVAE):
    """z ~ N(0, I) and x_m ~ N(W_m z, σ² I), with linear encoders to learn.

    `loadings` holds each W_m, of shape (D_m, L), and `noise` is σ. All is
    in float64. The decoders are fixed, and each expert starts as the prior.

    >>> model = LinearGaussian([torch.ones(1, 1)], noise=1.0)
    >>> x = torch.tensor([[3.0]], dtype=torch.float64)
    >>> round(model.posterior([x]).mean.item(), 6)
    1.5
    """

    def __init__(self, loadings: Sequence[Tensor], noise: float) -> None:
        size = loadings[0].shape[1]
        encoders = [nn.Linear(len(W), 2 * size) for W in loadings]
        decoders = [nn.Linear(size, len(W), bias=False) for W in loadings]
        for decoder, W in zip(decoders, loadings, strict=True):
            decoder.weight = nn.Parameter(W.double(), requires_grad=False)
        likelihoods = [Gaussian(noise) for _ in loadings]
        latent = GaussianLatent(size, learn_prior=False)
        super().__init__(encoders, decoders, likelihoods, latent)
        for parameter in self.encoders.parameters():
            nn.init.zeros_(parameter)
        self.noise = noise
        self.double()

    @property
    def W(self) -> Tensor:
        """The loadings of all views, stacked to shape (Σ D_m, L)."""
        return torch.cat(list(self.decoders.parameters()))

    @torch.no_grad()
    def sample(self, n: int) -> list[Tensor]:
        z = self.latent.prior().sample((n,))
        means = [decoder(z) for decoder in self.decoders]
        return [mean + self.noise * torch.randn_like(mean) for mean in means]

    def log_evidence(self, views: Sequence[Tensor]) -> Tensor:
        """log p(x), where x ~ N(0, WW' + σ² I)."""
        W = self.W
        covariance = W @ W.T + self.noise**2 * torch.eye(len(W)).to(W)
        marginal = MultivariateNormal(W.new_zeros(len(W)), covariance)
        return marginal.log_prob(torch.cat(list(views), -1))

    def posterior(self, views: Sequence[Tensor]) -> MultivariateNormal:
        """p(z | x) = N(Λ⁻¹ W'x / σ², Λ⁻¹), where Λ = I + W'W / σ²."""
        W = self.W
        precision = torch.eye(W.shape[1]).to(W) + W.T @ W / self.noise**2
        pull = torch.cat(list(views), -1) @ W / self.noise**2
        mean = torch.linalg.solve(precision, pull.T).T
        return MultivariateNormal(mean, precision_matrix=precision)
