"""A Gaussian mixture as an energy, with Z = 1 and exact samples."""

import math
import warnings

import torch
from torch import Tensor

from mvtut.energy.hmc import Energy


class Mixture(Energy):
    """K axis-aligned Gaussians: weights (K,), means and variances (K, D)."""

    def __init__(
        self, weights: Tensor, means: Tensor, variances: Tensor
    ) -> None:
        super().__init__()
        self.weights, self.means, self.variances = weights, means, variances
        # log of weight × density = constant + x'pull - ½ (x²)'precision
        self.precision, self.pull = 1 / variances, means / variances
        spread = (math.tau * variances).log() + means * self.pull
        self.constant = weights.log() - spread.sum(-1) / 2

    def _log_joint(self, x: Tensor) -> Tensor:
        quadratic = x @ self.pull.T - x.square() @ self.precision.T / 2
        return self.constant + quadratic  # (B, K)

    def free_energy(self, x: Tensor) -> Tensor:
        return -self._log_joint(x).logsumexp(-1)

    def gradient(self, x: Tensor) -> Tensor:
        # Large terms cancel here, which bfloat16 cannot afford.
        with torch.autocast(x.device.type, enabled=False):
            shares = self._log_joint(x).softmax(-1)
            return x * (shares @ self.precision) - shares @ self.pull

    def sample(self, n: int) -> Tensor:
        k = torch.multinomial(self.weights, n, replacement=True)
        return torch.normal(self.means[k], self.variances[k].sqrt())


def covering_mixture(x: Tensor, seed: int = 0) -> Mixture:
    """A rough fit to the rows of x, and a unit Gaussian for what they miss."""
    # Here, since `mvtut inpaint` would wait a second for them in vain.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    rows = x[:: max(1, len(x) // 4000)].cpu().double().numpy()
    count = min(8, 1 + len(rows) // 50)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # rough is enough
        fitted = GaussianMixture(
            count, covariance_type="diag", reg_covar=3e-3, random_state=seed
        ).fit(rows)
    one = x.new_ones(1, x.shape[1])
    return Mixture(
        x.new_tensor([*(0.9 * fitted.weights_), 0.1]),
        torch.cat([x.new_tensor(fitted.means_), 0 * one]),
        torch.cat([x.new_tensor(fitted.covariances_), one]),
    )
