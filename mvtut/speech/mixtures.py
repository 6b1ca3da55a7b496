"""The baseline's acoustics: a diagonal Gaussian mixture for each state."""

import warnings

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from mvtut.speech.hmm import STATES

PRIOR_FRAMES = 10  # the weight of the pooled variance in each component's


class StateMixtures:
    """A state gets a component for every `frames_each` of its frames."""

    def __init__(
        self, x: NDArray, states: NDArray, frames_each: int, seed: int
    ) -> None:
        self.centre, self.scale = x.mean(0), x.std(0) + 1e-9
        x = (x - self.centre) / self.scale
        most = int(np.clip(np.bincount(states).max() // frames_each, 1, 128))
        self.log_weights = np.full((STATES, most), -1e4)  # never, if unseen
        self.means = np.zeros((STATES, most, x.shape[1]))
        self.variances = np.ones_like(self.means)
        for state in np.flatnonzero(np.bincount(states) > 1):
            own = x[states == state]
            k = int(np.clip(len(own) // frames_each, 1, most))
            mixture = GaussianMixture(
                k, covariance_type="diag", tol=0.02, random_state=seed
            )
            with warnings.catch_warnings(
                action="ignore", category=ConvergenceWarning
            ):
                mixture.fit(own)
            n = len(own) * mixture.weights_[:, None]
            self.log_weights[state, :k] = np.log(mixture.weights_)
            self.means[state, :k] = mixture.means_
            self.variances[state, :k] = (
                n * mixture.covariances_ + PRIOR_FRAMES * 0.6
            ) / (n + PRIOR_FRAMES)

    def __call__(self, x: NDArray) -> NDArray:
        """log p(frame | state), up to a constant: (frames, STATES)."""
        x = (x - self.centre) / self.scale
        μ, v = self.means, self.variances
        constant = self.log_weights - (μ**2 / v + np.log(v)).sum(-1) / 2
        weights = np.concatenate([μ / v, -0.5 / v], -1)
        terms = np.tensordot(np.hstack([x, x**2]), weights, (1, 2)) + constant
        return torch.from_numpy(terms).logsumexp(-1).numpy()
