"""Expression classifiers: the slides' four baselines, and a linear one.

A method is a function from faces (n, 48, 48) to features, and a classifier
with one setting, which is chosen on validation faces.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from torch import Tensor, nn
from torch.nn import functional as F

from mvtut.training import ShuffledRows, train, warm_up_and_decay

PENALTIES = 0.03, 0.1, 0.3, 1.0, 3.0


def pixels(faces: Tensor) -> NDArray:
    """Each face at a mean of 0 and a standard deviation near 1."""
    x = faces.flatten(1)
    x = x - x.mean(1, keepdim=True)
    return (x / (x.std(1, keepdim=True) + 0.01)).numpy()


def thumbnails(faces: Tensor) -> NDArray:
    return pixels(F.avg_pool2d(faces, 3))


def gabor_filters() -> Tensor:
    """Five wavelengths at eight angles: complex, (40, 15, 15)."""
    axis = torch.arange(-7, 8)
    i, j = axis[:, None], axis[None]
    filters = []
    for wavelength in 3 * 2 ** (torch.arange(5) / 2):
        window = (-(i**2 + j**2) / (2 * (0.4 * wavelength) ** 2)).exp()
        window = window / window.sum()
        for angle in torch.arange(8) * math.pi / 8:
            along = i * angle.cos() + j * angle.sin()
            wave = (2j * math.pi * along / wavelength).exp()
            filters.append(window * (wave - (window * wave).sum()))
    return torch.stack(filters)


def gabor(faces: Tensor) -> NDArray:
    """Magnitudes on an 8×8 grid, averaged with the mirror image's."""
    bank = gabor_filters()
    weight = torch.cat([bank.real, bank.imag])[:, None]
    features = []
    for part in faces.split(128):
        x = torch.from_numpy(pixels(part)).view(-1, 1, *part.shape[1:])
        x = F.pad(torch.cat([x, x.flip(-1)]), [6] * 4, "reflect")
        sizes = torch.hypot(*F.conv2d(x, weight, stride=3).chunk(2, 1))
        features.append(torch.add(*F.avg_pool2d(sizes, 2).sqrt().chunk(2)))
    return torch.cat(features).flatten(1).numpy()


class Linear(ClassifierMixin, BaseEstimator):
    """Logistic regression by SGD, which is quick on very many features.

    The weights' squares cost `penalty` × features / rows.
    """

    def __init__(self, penalty: float) -> None:
        self.penalty = penalty

    def _scores(self, x: Tensor) -> Tensor:
        W = self.layer_.weight / self.scale_
        return F.linear(x.float(), W, self.layer_.bias - W @ self.mean_)

    def fit(self, X: NDArray, y: NDArray) -> Self:
        self.classes_, targets = np.unique(y, return_inverse=True)
        x, t = torch.from_numpy(X), torch.from_numpy(targets)
        n, d = x.shape
        spread, self.mean_ = torch.std_mean(x[:2000].float(), 0)
        self.scale_ = spread + 0.2 * spread.mean() + 1e-12
        self.layer_ = nn.utils.skip_init(nn.Linear, d, len(self.classes_))
        self.layer_.weight.data.zero_()
        self.layer_.bias.data = (t.bincount() / n).log()
        optimizer = torch.optim.SGD(
            [
                {
                    "params": [self.layer_.weight],
                    "weight_decay": self.penalty * d / n,
                },
                {"params": [self.layer_.bias], "lr": 0.03},
            ],
            lr=min(50 / d, 0.1),
            momentum=0.9,
        )
        train(
            self.layer_,
            ShuffledRows(n, 256, seed=0),
            lambda rows: F.cross_entropy(self._scores(x[rows]), t[rows]),
            optimizer,
            steps=150 + n // 32,
            schedule=warm_up_and_decay,
            progress=None,
        )
        return self

    @torch.no_grad()
    def predict(self, X: NDArray) -> NDArray:
        parts = torch.from_numpy(X).split(256)
        scores = torch.cat([self._scores(part) for part in parts])
        return self.classes_[scores.argmax(1).numpy()]


class KernelSVM(ClassifierMixin, BaseEstimator):
    """An RBF SVM. One matrix product gives its kernel far sooner than SVC."""

    def __init__(self, width: float) -> None:
        self.width = width

    def _kernel(self, X: NDArray) -> NDArray:
        return rbf_kernel(X, self.X_, 1 / (self.width * X.shape[1]))

    def fit(self, X: NDArray, y: NDArray) -> Self:
        self.X_ = X
        self.model_ = SVC(C=3, kernel="precomputed").fit(self._kernel(X), y)
        return self

    def predict(self, X: NDArray) -> NDArray:
        return self.model_.predict(self._kernel(X))


def lasso(atoms: Tensor, x: Tensor, price: float, steps: int = 25) -> Tensor:
    """The codes h that minimise ½|x - h·atoms|² + price·|h|₁, by ADMM."""
    rate = 10 * price
    # (AA' + rate·I)⁻¹ by Woodbury's identity, as atoms outnumber pixels.
    inner = atoms.T @ atoms + rate * torch.eye(atoms.shape[1])
    back = torch.linalg.solve(inner, atoms.T)
    h = debt = x.new_zeros(len(x), len(atoms))
    for _ in range(steps):
        dense = h.addmm(x - (h - debt) @ atoms, back)
        debt = dense.clamp(-price / rate, price / rate)
        h = dense - debt
    return h


class SparseCoding(ClassifierMixin, BaseEstimator):
    """Write a face as a few training faces, plus a few wrong pixels.

    The class whose faces alone come closest to it wins.
    """

    def __init__(self, price: float) -> None:
        self.price = price

    def fit(self, X: NDArray, y: NDArray) -> Self:
        faces = F.normalize(torch.from_numpy(X))
        self.atoms_ = torch.cat([faces, torch.eye(X.shape[1])])
        self.classes_ = np.unique(y)
        self.members_ = [np.flatnonzero(y == c) for c in self.classes_]
        return self

    def predict(self, X: NDArray) -> NDArray:
        verdicts = []
        for x in F.normalize(torch.from_numpy(X)).split(128):
            h = lasso(self.atoms_, x, self.price)
            x = x - h[:, -x.shape[1] :]
            misses = [x - h[:, m] @ self.atoms_[m] for m in self.members_]
            verdicts.append(torch.stack(misses).norm(dim=2).argmin(0))
        return self.classes_[torch.cat(verdicts).numpy()]


def _pca_linear(penalty: float) -> Any:
    return make_pipeline(_SomeComponents(random_state=0), Linear(penalty))


class _SomeComponents(PCA):
    """500 principal components, or as many as there are faces."""

    def fit_transform(self, X: NDArray, y: object = None) -> NDArray:
        self.n_components = min(500, *X.shape)
        return super().fit_transform(X)


@dataclass(frozen=True)
class Method:
    describe: Callable[[Tensor], NDArray]
    classifier: Callable[[float], Any]
    settings: Sequence[float]
    scales: bool = True  # whether it can take tens of thousands of labels

    def tune(
        self, X: NDArray, y: NDArray, held_X: NDArray, held_y: NDArray
    ) -> tuple[Any, float]:
        """The classifier that is best on the held faces, and its setting."""
        fitted = ((self.classifier(s).fit(X, y), s) for s in self.settings)
        return max(fitted, key=lambda pair: pair[0].score(held_X, held_y))


def linear_on(describe: Callable[[Tensor], NDArray]) -> Method:
    return Method(describe, Linear, PENALTIES)


BASELINES = {
    "pixels": linear_on(pixels),
    "svm": Method(pixels, KernelSVM, (0.25, 0.5, 1, 2), scales=False),
    "gabor": Method(gabor, _pca_linear, PENALTIES),
    "sparse": Method(thumbnails, SparseCoding, (0.003, 0.01, 0.03), False),
}
