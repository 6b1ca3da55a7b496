"""Find the suspect training rows, before a network can memorise them."""

from collections.abc import Sequence

import torch
from torch import Tensor

from mvtut.multiview.agreement import judgeable
from mvtut.multiview.calibration import Calibration
from mvtut.multiview.correlation import Correlation, complete

RIDGES = 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0
FOLDS, TRIALS = 5, 1_000  # the rows of each kind that a calibration sees


def with_swaps(
    views: Sequence[Tensor], present: Tensor, count: int
) -> tuple[list[Tensor], Tensor, Tensor]:
    """`count` of the rows as given, and as many with each view swapped.

    Returns their views, (M, n) presence, and origins for `Calibration.fit`.
    """
    M, n = present.shape
    rows = (torch.arange(count) % n).repeat(M, M + 1)
    origin = torch.arange(M + 1).repeat_interleave(count)
    for m in range(M):
        other = 1 + torch.randint(max(1, n - 1), (count,))
        rows[m, origin == m + 1] = (rows[m, :count] + other) % n
    here = present.gather(1, rows)
    judged = torch.cat([judgeable(here).any(0, True), judgeable(here)])
    useful = judged.gather(0, origin[None])[0]
    rows = rows[:, useful]
    swapped = [view[r] for view, r in zip(views, rows, strict=True)]
    return swapped, here[:, useful], origin[useful]


class Screen:
    """Scores each row with a `Correlation` that was fitted without it."""

    def __init__(
        self, witness: Correlation, x: Tensor, present: Tensor
    ) -> None:
        self.witness, self.x, self.present = witness, x, present
        self.whole = complete(x)
        self.folds = torch.arange(len(x)) % FOLDS
        self.trials = []
        for fold in range(FOLDS):
            rows = self.folds == fold
            views = x[rows].split(witness.sizes, 1)
            swapped, here, origin = with_swaps(
                views, present[:, rows], TRIALS // FOLDS
            )
            self.trials.append((torch.cat(swapped, 1), here, origin))

    def run(
        self, trust: Tensor, ridge: float, score_all: bool
    ) -> tuple[float, Calibration, Tensor]:
        """The cost of this ridge, its calibration, and the rows' scores."""
        scores = torch.zeros(len(self.x), len(self.present), 2)
        parts = []
        for fold, (x, here, origin) in enumerate(self.trials):
            rows = self.folds == fold
            self.witness.fit(self.whole[~rows], trust[~rows], ridge)
            parts.append((self.witness(x, here), judgeable(here).T, origin))
            if score_all:
                scores[rows] = self.witness(
                    self.x[rows], self.present[:, rows]
                )
        calibration = Calibration(len(self.present), 2)
        said, judged, origins = map(torch.cat, zip(*parts, strict=True))
        cost = calibration.fit(said, judged, origins)
        return cost, calibration, scores


@torch.no_grad()
def screen(
    trial: Screen,
) -> tuple[Tensor, float, Calibration]:
    """How far to trust each reduced row, the best ridge, and a calibration.

    Rows that look wrong lose weight, which sharpens the next round's fit.
    """
    trust, judged = torch.ones(len(trial.x)), judgeable(trial.present).T
    costs: dict[int, float] = {}

    def cost(index: int) -> float:
        if index not in costs:
            costs[index] = trial.run(trust, RIDGES[index], False)[0]
        return costs[index]

    best = len(RIDGES) // 2
    for _ in range(3):
        costs.clear()
        while True:  # walk downhill
            near = range(max(0, best - 1), min(len(RIDGES), best + 2))
            before, best = best, min(near, key=cost)
            if best == before:
                break
        _, calibration, scores = trial.run(trust, RIDGES[best], True)
        rate = calibration.contamination()
        trust = calibration(scores, judged, rate)[:, 0]
        if rate < 0.02:
            break
    return trust, RIDGES[best], calibration
