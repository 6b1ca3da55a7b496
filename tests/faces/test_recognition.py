import numpy as np
import pytest
import torch
from sklearn.linear_model import Lasso, LogisticRegression

from mvtut.faces.recognition import BASELINES, Linear, lasso


def test_lasso_against_scikit_learn():
    atoms, x = (
        torch.nn.functional.normalize(torch.randn(30, 12)),
        torch.randn(1, 12),
    )
    exact = Lasso(0.1 / 12, fit_intercept=False, tol=1e-6, max_iter=10**5)
    exact.fit(atoms.T.numpy(), x[0].numpy())
    ours = lasso(atoms, x, 0.1, steps=3000)[0]
    np.testing.assert_allclose(ours, exact.coef_, atol=5e-3)


def test_linear_reaches_scikit_learns_optimum():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 3000, p=[0.6, 0.3, 0.1])
    X = (rng.normal(size=(3000, 20)) + np.eye(20)[y]) * rng.uniform(
        1, 9, 20
    ) + 40
    ours = Linear(1.0).fit(X.astype(np.float32), y)
    Z = (X - ours.mean_.numpy()) / ours.scale_.numpy()
    exact = LogisticRegression(C=1 / 20).fit(Z, y)
    assert (ours.predict(X) == exact.predict(Z)).mean() > 0.98


@pytest.mark.parametrize("name", BASELINES)
def test_each_baseline_tells_upright_stripes_from_level_ones(name):
    y = np.arange(80) % 2
    stripes = (torch.arange(48) % 12 < 6).float().expand(48, 48)
    x = torch.stack([stripes, stripes.T])[y] / 2 + torch.rand(80, 48, 48) / 2
    method = BASELINES[name]
    X = method.describe(x)
    fitted, _ = method.tune(X[:40], y[:40], X[40:60], y[40:60])
    assert fitted.score(X[60:], y[60:]) == 1
