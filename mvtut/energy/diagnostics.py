"""How much a set of Markov chains is worth."""

import torch
from torch import Tensor


def autocorrelation(draws: Tensor) -> Tensor:
    """At each lag, from draws (T, chains, ...) to (T, ...).

    It is taken about the mean of all chains, so chains that are stuck in
    different places stay correlated at every lag.
    """
    length = len(draws)
    spectrum = torch.fft.rfft(draws - draws.mean((0, 1)), 2 * length, dim=0)
    products = torch.fft.irfft(spectrum.abs().square(), dim=0)[:length].mean(1)
    return products / products[0]


def effective_sample_size(draws: Tensor) -> Tensor:
    """How many independent draws would give the mean as accurately.

    From (T, chains, ...) to (...). Correlations are summed two lags at a
    time, until such a pair is negative and only noise is left.
    """
    length, chains = draws.shape[:2]
    pairs = autocorrelation(draws)[: length // 2 * 2].unflatten(0, (-1, 2))
    sums = pairs.sum(1).nan_to_num(2.0)  # a constant is perfectly correlated
    time = 2 * (sums * (sums > 0).cumprod(0)).sum(0) - 1
    # Draws that alternate beat independent ones, but not without limit.
    return length * chains / time.clamp(min=0.1)
