"""Multi-view VAEs, and training them on views that do not match."""

from mvtut.multiview.latents import GaussianLatent, LaplaceLatent
from mvtut.multiview.likelihoods import Bernoulli, Gaussian, Laplace
from mvtut.multiview.model import MMVAE
from mvtut.multiview.objectives import bound, elbo, log_likelihood
from mvtut.multiview.pairs import Pairs, pair_by_class, swap_matrix
from mvtut.multiview.posteriors import MVAE, CrossViewVAE, MoPoE

__all__ = [
    "MMVAE",
    "MVAE",
    "Bernoulli",
    "CrossViewVAE",
    "Gaussian",
    "GaussianLatent",
    "Laplace",
    "LaplaceLatent",
    "MoPoE",
    "Pairs",
    "bound",
    "elbo",
    "log_likelihood",
    "pair_by_class",
    "swap_matrix",
]
