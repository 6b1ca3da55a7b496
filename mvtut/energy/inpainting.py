"""Fill in missing entries with their mean under a model, given the rest."""

import torch
from torch import Tensor

from mvtut.energy.hmc import HMC, Energy

CHAINS, BURN_IN, KEPT = 4, 25, 40


class Slice(Energy):
    """`energy` at y = origin + Qr, as a function of r.

    `origin` is (n, 1, D) and Q is (D, m) or (n, D, m). The rows of r hold
    all chains of the first item, then all those of the next.
    """

    def __init__(self, energy: Energy, origin: Tensor, Q: Tensor) -> None:
        super().__init__()
        self.energy, self.origin, self.Q = energy, origin, Q

    def point(self, r: Tensor) -> Tensor:
        steps = r.view(len(self.origin), -1, r.shape[-1]) @ self.Q.mT
        return (self.origin + steps).flatten(0, 1)

    def free_energy(self, r: Tensor) -> Tensor:
        return self.energy.free_energy(self.point(r))

    def gradient(self, r: Tensor) -> Tensor:
        slope = self.energy.gradient(self.point(r))
        per_item = slope.view(len(self.origin), -1, slope.shape[-1])
        return (per_item @ self.Q).flatten(0, 1).to(r.dtype)


@torch.no_grad()
def conditional_mean(
    energy: Energy,
    y: Tensor,
    analysis: Tensor,
    missing: Tensor,
    step_size: float,
) -> Tensor:
    """E[y | known entries of x], where y = x @ analysis: (n, D).

    Whitening mixes known and missing entries, so no coordinate of y can be
    held fixed. But changing the missing entries moves y within the span of
    their rows of `analysis`. HMC runs in an orthonormal basis of that span,
    where it is as well conditioned as in training. What x held in those
    entries has no effect.
    """
    filled, like = y.clone(), next(energy.parameters())
    pattern = missing.unique(dim=0, return_inverse=True)[1]
    todo = pattern.argsort(stable=True)  # so that equal masks share a basis
    todo = todo[missing[todo].any(1)]
    if not len(todo):
        return filled
    size = min(
        512, max(16, 2**23 // (len(analysis) * int(missing.sum(1).max())))
    )
    for rows in todo.split(size):
        shared = pattern[rows[0]] == pattern[rows[-1]]
        masks = missing[rows[:1] if shared else rows]
        counts = masks.sum(1, keepdim=True)
        first = (~masks).byte().argsort(stable=True)[:, : int(counts.max())]
        used = torch.arange(first.shape[1]) < counts  # the rest is padding
        Q = (torch.linalg.qr(analysis[first].mT).Q * used[:, None]).squeeze(0)
        # The nearest point to 0, which is a Gaussian model's answer.
        origin = y[rows, None] - y[rows, None] @ Q @ Q.mT
        fixed = ~used.expand(len(rows), -1).repeat_interleave(CHAINS, 0)

        given = Slice(energy, origin.to(like), Q.to(like))
        hmc = HMC(step_size, steps=10, precision="float32")
        r = torch.randn(fixed.shape, dtype=like.dtype) / 2
        total = torch.zeros_like(r)
        for transition in range(BURN_IN + KEPT):
            hmc.train(transition < BURN_IN)
            r = hmc(given, r, fixed)
            total += r * (transition >= BURN_IN)
        mean = total.view(len(rows), CHAINS, -1).mean(1, keepdim=True) / KEPT
        filled[rows] = (origin + mean.to(Q) @ Q.mT)[:, 0]
    return filled
