"""From witnesses' scores to the probability that a view does not belong.

We swap views on purpose, and learn to tell those rows from the given ones.
An unknown share ρ of the given rows are mismatched too. If r_m is the log of
p(row | view m swapped) / p(row | matched), and R the mean of exp r_m, then
the given rows have density (1 - ρ + ρR) p(row | matched). That is enough to
learn both r and ρ, with no row known to be clean.
"""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

NEVER = -1e4  # a logit


class Calibration(nn.Module):
    """Scores are (n, M, witnesses), and higher where view m fits the rest."""

    def __init__(self, views: int, witnesses: int) -> None:
        super().__init__()
        self.shared = nn.Parameter(torch.full((witnesses,), -1.0))
        self.own = nn.Parameter(torch.zeros(views, witnesses))
        self.offset = nn.Parameter(torch.zeros(views))
        self.rate = nn.Parameter(torch.tensor(-3.0))  # the logit of ρ

    def weights(self) -> Tensor:
        """Positive, so that a worse score is never less suspect."""
        return F.softplus(self.shared + self.own)

    def log_ratios(self, scores: Tensor, judged: Tensor) -> Tensor:
        """r, of shape (n, M). Squashing keeps one wild score from deciding."""
        squashed = 3 * (scores / 3).asinh()
        r = self.offset - (squashed * self.weights()).sum(-1)
        return r.where(judged, NEVER)

    def _hypotheses(self, r: Tensor, judged: Tensor, rate: Tensor) -> Tensor:
        """Log prior times likelihood of: matched, view 1 odd, view 2, ..."""
        each = rate / judged.sum(1, keepdim=True).clamp(min=1)
        matched = (-rate).log1p().expand(len(r), 1)
        return torch.cat([matched, r + each.log()], 1)

    def forward(self, scores: Tensor, judged: Tensor, rate: float) -> Tensor:
        """Those M + 1 probabilities, if a share `rate` of rows is wrong."""
        r = self.log_ratios(scores, judged)
        return self._hypotheses(r, judged, r.new_tensor(rate)).softmax(1)

    @torch.no_grad()
    def extend(self, other: "Calibration") -> None:
        """Start from `other`, which knew all witnesses but the last."""
        self.shared.copy_(F.pad(other.shared - 0.3, (0, 1), value=-1.2))
        self.own.copy_(F.pad(other.own, (0, 1)))
        self.offset.copy_(other.offset)
        self.rate.copy_(other.rate)

    def contamination(self) -> float:
        return self.rate.sigmoid().item()

    @torch.enable_grad()
    def fit(
        self, scores: Tensor, judged: Tensor, origin: Tensor, hold: float = 0.0
    ) -> float:
        """`origin` is 0 for a given row and m + 1 for one with m swapped.

        `hold` is the price of moving the weights from where they start.
        Returns the mean cross-entropy, by which witnesses can be compared.
        """
        counts = origin.bincount(minlength=judged.shape[1] + 1)
        shares = (counts + 1e-9).log() - math.log(len(origin))

        start = self.weights().detach()

        def cost() -> Tensor:
            r = self.log_ratios(scores, judged)
            rate = self.rate.sigmoid().clamp(1e-4, 0.9)
            given = self._hypotheses(r, judged, rate).logsumexp(1, True)
            logits = torch.cat([given, r], 1) + shares
            return F.cross_entropy(logits, origin)

        def closure() -> Tensor:
            # Weak priors: they matter when the rows separate, or say nothing.
            prior = (
                self.weights().square().mean(0).sum()
                + 20 * (self.own.square().sum() + self.offset.var())
                + (self.shared.square().sum() / 4 + (self.rate + 3).square())
                / 4
            )
            moved = (self.weights() - start).square().mean(0).sum()
            total = cost() + prior / len(origin) + hold * moved
            self.zero_grad()
            total.backward()
            return total

        torch.optim.LBFGS(
            self.parameters(), max_iter=50, line_search_fn="strong_wolfe"
        ).step(closure)
        return cost().item()


def reliability(p: NDArray, happened: NDArray) -> dict[str, Any]:
    """In ten bins of p: its mean, the observed share, and the count.

    `error` is the mean gap between the first two, over all rows.

    >>> reliability(np.array([0.25] * 4), np.array([1, 1, 0, 0]))["error"]
    0.25
    """
    bins = np.minimum((10 * p).astype(int), 9)
    counts, said, seen = (np.bincount(bins, w) for w in (None, p, happened))
    used = counts > 0
    return {
        "said": (said[used] / counts[used]).round(4).tolist(),
        "seen": (seen[used] / counts[used]).round(4).tolist(),
        "counts": counts[used].tolist(),
        "error": float(np.abs(said - seen).sum() / len(p)),
    }
