import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.covariance import LedoitWolf
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import mvtut
from mvtut import GatedMRF
from mvtut.energy import KINDS


def table(n, d=4, seed=0):
    """Correlated, heavy-tailed, and off centre."""
    mixing = np.random.default_rng(99).normal(size=(d, d))
    rng = np.random.default_rng(seed)
    return 3 + rng.normal(size=(n, d)) * rng.lognormal(0, 0.7, (n, 1)) @ mixing


@pytest.fixture(scope="module")
def fitted():
    return GatedMRF(steps=200, random_state=0).fit(table(1500))


@pytest.mark.parametrize("seed", range(10))
def test_no_seed_diverges(seed):
    kind = list(KINDS)[seed % len(KINDS)]
    X, held = table(1000, 8), table(1000, 8, seed=1)
    mrf = GatedMRF(kind, steps=250, random_state=seed).fit(X)
    gain = mrf.score(held) - LedoitWolf().fit(X).score(held)
    assert gain > (0 if kind == "grbm" else 0.7)


@pytest.mark.parametrize("units", [1e-3, 1e3, [1e-150, 1, 1e9, 1e200]])
def test_units_change_only_the_jacobian(fitted, units):
    X, units = table(1500), np.broadcast_to(units, 4)
    scaled = GatedMRF(steps=200, random_state=0).fit(X * units)
    score = scaled.score(X * units) + np.log(units).sum()
    assert score == pytest.approx(fitted.score(X), abs=0.05)


@pytest.mark.parametrize("components", [1, 2])
def test_the_density_integrates_to_one_and_samples_follow_it(components):
    X = table(1000, 2) * [1e-2, 50]
    mrf = GatedMRF(n_components=components, steps=100, random_state=0).fit(X)
    axis = np.linspace(-12, 12, 500)
    grid = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
    density = np.exp(mrf.score_samples(X.mean(0) + grid * X.std(0)))
    mass = density * X.std(0).prod() * (axis[1] - axis[0]) ** 2
    assert mass.sum() == pytest.approx(1, abs=0.04)
    samples = (mrf.sample(3000) - X.mean(0)) / X.std(0)
    np.testing.assert_allclose(
        abs(samples).mean(0), mass @ abs(grid), rtol=0.08
    )


def test_constant_and_repeated_columns():
    X = table(300)
    X = np.column_stack([np.full(300, 0.1), X, 2 * X[:, 0]])
    mrf = GatedMRF(steps=50, random_state=0).fit(X)
    assert np.isfinite(mrf.score_samples(X)).all()
    assert (mrf.sample(5)[:, 0] == 0.1).all()
    filled = mrf.inpaint(X[:20], [1, 0, 0, 0, 0, 1])
    np.testing.assert_allclose(filled, X[:20], atol=0.02)


@pytest.mark.parametrize("background", [0, 1])
@pytest.mark.parametrize("row", [0, 250, 499])
def test_one_wild_cell_leaves_the_other_columns_sharp(
    background, row, monkeypatch
):
    monkeypatch.setattr("mvtut.energy.table_fitting.LENGTHS", (40,))
    a, noise, other = np.random.default_rng(0).normal(size=(3, 500))
    X = np.column_stack([a, a + 0.05 * noise, background * other])
    X[row, 2] = 999
    mrf = GatedMRF(random_state=0).fit(X)
    error = mrf.inpaint(X[1:100], [0, 1, 0]) - X[1:100]
    assert error[:, 1].std() < 0.06
    assert mrf.score_samples(X).min() > -1e4


def test_masked_arrays_and_any_default_dtype(fitted):
    X = table(20)
    masked = np.ma.masked_equal(np.where(X > 5, -999, X), -999)
    expected = fitted.inpaint(X, X > 5)
    assert (X > 5).any() and (fitted.inpaint(masked) == expected).all()
    torch.set_default_dtype(torch.float64)
    try:
        mrf = GatedMRF(steps=3, pooling="topographic").fit(X)
        results = mrf.inpaint(masked), mrf.sample(2), mrf.transform(X)
    finally:
        torch.set_default_dtype(torch.float32)
    assert [r.shape for r in results] == [(20, 4), (2, 4), (20, 16 + 16)]


def test_a_failed_refit_leaves_the_model_as_it_was(fitted):
    before = fitted.score(table(9))
    with pytest.raises(ValueError, match="constant"):
        fitted.fit(np.ones((9, 7)))
    assert fitted.score(table(9)) == before


def test_defaults_with_fewer_rows_than_columns(monkeypatch):
    monkeypatch.setattr("mvtut.energy.table_fitting.LENGTHS", (10, 30, 100))
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(520, 3)) @ rng.normal(size=(3, 40))
    X, held = np.split(factors + 0.3 * rng.normal(size=(520, 40)), [20])
    mrf = GatedMRF(random_state=0).fit(X)
    scores = mrf.score_samples(held)
    assert np.isfinite(scores).all() and np.isfinite(mrf.sample(3)).all()
    assert scores.mean() > LedoitWolf().fit(X).score(held)


def test_auto_keeps_the_run_that_validates_best(monkeypatch):
    monkeypatch.setattr("mvtut.energy.table_fitting.LENGTHS", (1, 150, 2))
    assert GatedMRF(random_state=0).fit(table(1000)).steps_ == 150


def test_inpainting_keeps_what_is_known_and_ignores_the_rest(fitted):
    X = table(200, seed=2)
    mask = np.random.default_rng(0).random(X.shape) < 0.3
    mask[0], mask[1] = True, False
    holed = np.where(mask, np.nan, X)
    filled = fitted.inpaint(holed)
    assert (filled[~mask] == X[~mask]).all() and np.isnan(holed[mask]).all()
    assert (fitted.inpaint(np.where(mask, np.inf, X), mask) == filled).all()
    by_mean = np.square(X - X.mean(0))[mask].mean()
    assert np.square(filled - X)[mask].mean() < 0.7 * by_mean


def test_saving_keeps_every_answer_and_the_column_names(tmp_path):
    frame = pd.DataFrame(table(100), columns=list("abcd")).assign(e=1)
    mrf = GatedMRF("mpot", steps=np.int64(10), random_state=0).fit(frame)
    mrf.save(tmp_path / "model")
    again = mvtut.load(tmp_path / "model")
    assert again.get_params() == mrf.get_params()
    for use in (
        lambda m: m.transform(frame),
        lambda m: m.score_samples(frame),
        lambda m: m.sample(3),
        lambda m: m.inpaint(frame, [1, 0, 0, 0, 0]),
    ):
        np.testing.assert_allclose(use(again), use(mrf), rtol=1e-12)
    with pytest.raises(ValueError, match="same order"):
        again.transform(frame[list("bacde")])


def test_a_mask_frame_is_matched_by_name():
    frame = pd.DataFrame(table(100), columns=list("abcd"))
    mrf = GatedMRF(steps=5, random_state=0).fit(frame)
    with pytest.raises(ValueError, match="columns differ"):
        mrf.inpaint(frame, (frame > 4)[list("dcba")])


def test_features_tell_contrast_apart_in_a_pipeline():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=600)
    X = rng.normal(size=(600, 5)) * np.where(y, 3, 0.5)[:, None]
    mrf = clone(GatedMRF(steps=100, random_state=0))
    pipeline = make_pipeline(mrf, LogisticRegression())
    assert pipeline.fit(torch.tensor(X), y).score(X, y) > 0.9


@pytest.mark.parametrize(
    "use, message",
    [
        (lambda m, X: m.transform(X[:, :3]), "3 features.*4 features"),
        (lambda m, X: m.score(X[0]), "2D array"),
        (lambda m, X: m.score(X * [1, np.nan, 1, 1]), r"X\[0, 1\] is NaN"),
        (lambda m, X: m.inpaint(X * np.nan, [1, 1, 0, 1]), r"2\] is NaN"),
        (lambda m, X: m.inpaint(X, [True]), "mask has shape"),
        (lambda m, X: m.inpaint(X, [0, 1, 2, 3]), "only True"),
        (lambda m, X: m.sample(0), "n is a whole number"),
        (lambda m, X: m.sample(1e3), "not 1000.0"),
        (lambda m, X: GatedMRF(n_components=0.9).fit(X), "n_components is"),
        (lambda m, X: clone(m).fit(X * 0), "Every column is constant"),
        (lambda m, X: clone(m).fit(X[:2]), "minimum of 5"),
        (lambda m, X: clone(m).fit(np.ones((5, 5001))), "limit is 5,000"),
        (lambda m, X: GatedMRF("vae").fit(X), "no kind 'vae'"),
        (lambda m, X: GatedMRF(steps=0.5).fit(X), "'auto' or a whole"),
    ],
)
def test_bad_input_is_named(fitted, use, message):
    with pytest.raises(ValueError, match=message):
        use(fitted, table(9))


def test_an_unfitted_model_says_so():
    with pytest.raises(NotFittedError):
        GatedMRF().sample()


@parametrize_with_checks([GatedMRF(steps=2, random_state=0)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
