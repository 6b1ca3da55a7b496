"""The paper's classifier: a linear SVM with class probabilities."""

from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC


class PairwiseSVM(ClassifierMixin, BaseEstimator):
    """A linear SVM for each two classes, coupled into one distribution.

    Each SVM gets a sigmoid on its margin. The SVMs use the squared hinge
    loss, whose solver is linear in the rows; that of LIBSVM, which couples
    its classes the same way, is quadratic when labels are noisy.
    """

    def fit(self, X: NDArray, y: NDArray) -> Self:
        self.classes_, y = np.unique(y, return_inverse=True)
        self.scaler_ = StandardScaler()
        X = self.scaler_.fit_transform(np.asarray(X, dtype=float))
        self.duels_ = {}
        for i, j in combinations(range(len(self.classes_)), 2):
            rows = np.flatnonzero((y == i) | (y == j))
            # A linear rule on few features barely overfits, so the sigmoid
            # is fitted on the SVM's own rows.
            duel = CalibratedClassifierCV(
                LinearSVC(dual=False), cv=[(np.arange(len(rows)),) * 2]
            )
            self.duels_[i, j] = duel.fit(X[rows], y[rows] == i)
        return self

    def predict_proba(self, X: NDArray) -> NDArray:
        X = self.scaler_.transform(np.asarray(X, dtype=float))
        wins = np.zeros((len(X), len(self.classes_), len(self.classes_)))
        for (i, j), duel in self.duels_.items():
            wins[:, j, i], wins[:, i, j] = duel.predict_proba(X).T
        return couple(wins)

    def predict(self, X: NDArray) -> NDArray:
        return self.classes_[self.predict_proba(X).argmax(1)]


def couple(wins: NDArray) -> NDArray:
    """The p that best explains wins[n, i, j] ≈ p_i / (p_i + p_j).

    It minimises Σ (r_ji p_i - r_ij p_j)² = 2 p'Qp subject to Σ p = 1, the
    coupling of Wu, Lin and Weng (2004) that the paper cites. The diagonal
    of `wins` is 0.

    >>> couple(np.array([[[0, 0.75], [0.25, 0]]])).round(2)
    array([[0.75, 0.25]])
    """
    Q = -wins * wins.swapaxes(1, 2)
    diagonal = np.arange(wins.shape[1])
    Q[:, diagonal, diagonal] = np.square(wins).sum(1)
    # Adding 11' is constant on Σ p = 1, and makes Q invertible.
    p = np.linalg.solve(Q + 1, np.ones((*wins.shape[:2], 1)))[..., 0]
    p = p.clip(min=0)
    return p / p.sum(1, keepdims=True)
