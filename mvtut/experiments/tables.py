"""`MultiViewVAE` at its defaults, beside linear baselines, on any views."""

import time
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

from mvtut.multiview.calibration import reliability
from mvtut.multiview.estimator import MultiViewVAE
from mvtut.multiview.screening import RIDGES

Views = list[NDArray]


def swap(views: Views, rate: float, seed: int) -> tuple[Views, NDArray]:
    """One view of some rows taken from another row; and which one, or -1."""
    rng, n = np.random.default_rng(seed), len(views[0])
    chosen = rng.permutation(n) < rate * n
    odd = np.where(chosen, rng.integers(len(views), size=n), -1)
    other = (np.arange(n) + rng.integers(1, n, size=n)) % n
    rows = (np.where(odd == m, other, np.arange(n)) for m in range(len(views)))
    return [view[r] for view, r in zip(views, rows, strict=True)], odd


def _covariance(x: NDArray, ridge: float) -> NDArray:
    return x.T @ x / len(x) + ridge * np.eye(x.shape[1])


def gaussian_ratio(train: Views, test: Views, ridge: float) -> NDArray:
    """log Σ_m p(x_m) p(rest) / p(all), under one Gaussian: high if odd."""

    def log_p(kept: Sequence[int]) -> NDArray:
        known, x = (np.hstack([v[m] for m in kept]) for v in (train, test))
        S = _covariance(known, ridge)
        distance = (x * np.linalg.solve(S, x.T).T).sum(1)
        return -(distance + np.linalg.slogdet(S)[1]) / 2

    every = range(len(train))
    apart = [log_p([m]) + log_p([k for k in every if k != m]) for m in every]
    return np.logaddexp.reduce(apart) - log_p(every)


def cca_distance(
    train: Views, test: Views, ridge: float, kept: int
) -> NDArray:
    """The cosine distance of canonical variates, over all pairs of views."""
    roots = [
        np.linalg.inv(np.linalg.cholesky(_covariance(x, ridge))).T
        for x in train
    ]
    total = np.zeros(len(test[0]))
    for i, j in combinations(range(len(train)), 2):
        cross = (train[i] @ roots[i]).T @ (train[j] @ roots[j]) / len(train[i])
        U, ρ, V = np.linalg.svd(cross, full_matrices=False)
        a = (test[i] @ roots[i] @ U * ρ)[:, :kept]
        b = (test[j] @ roots[j] @ V.T * ρ)[:, :kept]
        lengths = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
        total += 1 - (a * b).sum(1) / (lengths + 1e-12)
    return total


def baseline_scores(
    train: Views, test: Views, seed: int
) -> dict[str, NDArray]:
    """Each baseline, with settings chosen on a fifth of the training rows."""
    cut = len(train[0]) // 5
    fitted = [x[cut:] for x in train]
    held, odd = swap([np.tile(x[:cut], (3, 1)) for x in train], 0.5, seed)
    grids: dict[str, Any] = {
        "gaussian": (gaussian_ratio, [(r,) for r in RIDGES]),
        "cca": (
            cca_distance,
            [(r, k) for r in RIDGES[1::2] for k in (4, 16, 64)],
        ),
    }
    scores = {}
    for name, (method, grid) in grids.items():
        merits = [
            roc_auc_score(odd >= 0, method(fitted, held, *s)) for s in grid
        ]
        scores[name] = method(train, test, *grid[int(np.argmax(merits))])
    return scores


def compare(
    views: Views, labels: NDArray, seed: int = 0, dirt: float = 0.0
) -> dict[str, Any]:
    """Fit on 70 % of the rows, of which a share `dirt` is mismatched.

    One view is swapped in half of the other rows. Mismatches are looked for
    without labels, and classes are predicted by a second fit with them.
    """
    order = np.random.default_rng(seed).permutation(len(labels))
    rows, rest = np.split(order, [len(order) * 7 // 10])
    rest = np.resize(rest, max(len(rest), 2000))  # more swaps, less luck
    train, planted = swap([x[rows] for x in views], dirt, seed)
    test, odd = swap([x[rest] for x in views], 0.5, seed + 1)

    start = time.perf_counter()
    model = MultiViewVAE(mismatch_rate=0.5, random_state=seed).fit(train)
    seconds = time.perf_counter() - start
    blame = model.odd_view_proba(test)
    labelled = MultiViewVAE(random_state=seed).fit(train, labels[rows])

    flat = [[x.reshape(len(x), -1) for x in part] for part in (train, test)]
    scalers = [StandardScaler().fit(x) for x in flat[0]]
    known, new = (
        [s.transform(x) for s, x in zip(scalers, part, strict=True)]
        for part in flat
    )
    scores = baseline_scores(known, new, seed) | {"ours": blame.sum(1)}
    logistic = GridSearchCV(
        LogisticRegression(max_iter=1000), {"C": [0.003, 0.03, 0.3, 3]}, cv=3
    ).fit(np.hstack(known), labels[rows])
    results = {
        "auroc": {k: roc_auc_score(odd >= 0, s) for k, s in scores.items()},
        "error": {
            "logistic": 1 - logistic.score(np.hstack(new), labels[rest]),
            "ours": 1 - labelled.score(test, labels[rest]),
        },
        "odd_view": float((blame.argmax(1) == odd)[odd >= 0].mean()),
        "calibration_error": reliability(blame.sum(1), odd >= 0)["error"],
        "contamination": model.contamination_,
        "steps": model.steps_,
        "seconds": seconds,
    }
    if dirt:
        found = model.mismatch_proba(train)
        results["training_auroc"] = roc_auc_score(planted >= 0, found)
    return results
