"""`MultiViewVAE`, as users call it."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from torch import nn

import mvtut
from mvtut import MultiViewVAE
from mvtut.errors import InputError
from mvtut.experiments.tables import swap
from mvtut.multiview import Laplace
from mvtut.multiview.columns import Coder
from mvtut.multiview.posteriors import POSTERIORS


def make(n, seed=0):
    """Three views of four classes, in wild units."""
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(99)
    y = rng.integers(4, size=n)
    z = 4 * np.eye(4)[y] + rng.normal(size=(n, 4))
    return [
        unit
        * (z @ fixed.normal(size=(4, d)) + 0.3 * rng.normal(size=(n, d)) + 50)
        for d, unit in ((6, 1e-6), (9, 1.0), (5, 1e9))
    ], np.array(list("abcd"))[y]


@pytest.fixture(scope="module")
def model():
    views, y = make(600)
    dirty, _ = swap(views, 0.2, seed=0)
    return MultiViewVAE(max_steps=250, random_state=0).fit(dirty, y)


def test_the_last_steps_count_whatever_their_number():
    fitted = MultiViewVAE(max_steps=37, random_state=0).fit(make(300)[0])
    assert fitted.steps_ == 37


def test_trained_on_dirty_rows_it_finds_names_and_repairs_swaps(model):
    clean, y = make(500, seed=1)
    views, odd = swap(clean, 0.2, seed=1)
    p = model.mismatch_proba(views)
    assert model.contamination_ == pytest.approx(0.2, abs=0.05)
    assert roc_auc_score(odd >= 0, p) > 0.99
    assert p.mean() == pytest.approx(0.2, abs=0.03)
    assert (model.odd_view_proba(views).argmax(1) == odd)[
        odd >= 0
    ].mean() > 0.95
    assert model.score(views, y) > 0.95
    errors = (model.reconstruct(views)[2] - clean[2])[odd == 2]
    assert (
        np.abs(errors).mean()
        < 0.4 * np.abs(views[2] - clean[2])[odd == 2].mean()
    )


def test_missing_views_and_cells_raise_no_alarm(model):
    (a, b, c), y = make(300, seed=2)
    assert model.score([None, b, None], y) > 0.9
    assert not model.mismatch_proba([None, b, None]).any()
    assert (model.mismatch_proba([a, None, c]) > 0.5).mean() < 0.05
    holes = np.where(
        np.random.default_rng(0).random(b.shape) < 0.15, np.nan, b
    )
    assert (model.mismatch_proba([a, holes, c]) > 0.5).mean() < 0.05
    np.testing.assert_array_equal(
        model.transform([a, b * np.nan, c]), model.transform([a, None, c])
    )


def test_a_row_does_not_depend_on_its_neighbours_or_its_container(model):
    views, _ = swap(make(20)[0], 0.5, seed=0)
    few = [
        torch.tensor(views[0][:1]),
        pd.DataFrame(views[1][:1]),
        views[2][:1].tolist(),
    ]
    np.testing.assert_allclose(
        model.transform(few), model.transform(views)[:1], atol=1e-4
    )


def test_saving_and_refitting_repeat_exactly(model, tmp_path):
    views, _ = make(60)
    model.save(tmp_path / "m")
    opened = mvtut.load(tmp_path / "m")
    assert (opened.mismatch_proba(views) == model.mismatch_proba(views)).all()
    assert (opened.predict(views) == model.predict(views)).all()
    state = torch.get_rng_state()
    twins = [clone(model).set_params(max_steps=5).fit(views) for _ in range(2)]
    assert (twins[0].transform(views) == twins[1].transform(views)).all()
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("posterior", POSTERIORS)
def test_each_posterior_classifies(posterior):
    views, y = make(200)
    objective = "usual" if posterior == "moe" else "robust"
    fitted = MultiViewVAE(
        4,
        posterior=posterior,
        objective=objective,
        max_steps=100,
        random_state=0,
    ).fit(views, np.where(np.arange(200) % 2, y, None))
    assert fitted.score(views, y) > 0.9


def test_tables_with_categories_ids_constants_and_reordered_columns():
    (a, b, _), y = make(200)
    ids = np.arange(200)
    left = (
        pd.DataFrame(a).add_prefix("a").assign(id=ids, fixed=7.0, void=np.nan)
    )
    right = pd.DataFrame({"id": ids, "kind": y, "size": b[:, 0]})
    fitted = MultiViewVAE(max_steps=150, random_state=0).fit([left, right])
    assert "id" not in fitted.coders_[0].numeric
    p = fitted.mismatch_proba([left, right])
    assert (p == fitted.mismatch_proba([left.iloc[:, ::-1], right])).all()
    rebuilt = fitted.reconstruct([left, None])
    assert (rebuilt[1]["kind"] == y).mean() > 0.9 and (
        rebuilt[0]["fixed"] == 7
    ).all()
    with pytest.raises(InputError, match="lacks the column 'a0'"):
        fitted.transform([left.drop(columns="a0"), right])
    with pytest.raises(InputError, match="same order"):
        fitted.transform([left, right[::-1]])


@pytest.mark.parametrize(
    "shape", [(12, 12), (3, 12, 14), (13, 12, 3), (2, 3, 2, 2)]
)
def test_images_of_any_layout_come_back_in_it(shape):
    images = np.random.default_rng(0).integers(
        256, size=(30, *shape), dtype=np.uint8
    )
    coder = Coder.fit(images, "view")
    assert bool(coder.image) == (len(shape) < 4)
    np.testing.assert_allclose(
        coder.decode(coder.encode(images)), images, atol=1e-3
    )


def test_images_and_own_modules(tmp_path):
    (a, b, _), _ = make(80)
    images = (b @ np.random.default_rng(0).normal(size=(9, 144))).reshape(
        -1, 12, 12
    )
    own = {
        "encoders": [nn.Linear(6, 7), None],
        "decoders": [nn.Linear(32, 6), None],
        "likelihoods": [Laplace(), None],
    }
    before = own["encoders"][0].weight.clone()
    fitted = MultiViewVAE(max_steps=50, random_state=0, **own).fit([a, images])
    assert torch.equal(before, own["encoders"][0].weight)
    assert fitted.mismatch_proba([a, images[::-1]]).mean() > 0.6
    fitted.save(tmp_path / "m")
    with pytest.raises(InputError, match="your own encoders"):
        mvtut.load(tmp_path / "m")
    opened = MultiViewVAE.load(tmp_path / "m", **own)
    assert (
        opened.transform([a, images]) == fitted.transform([a, images])
    ).all()


@pytest.mark.parametrize("seed, rows", [(0, 400), (4, 60)])
def test_views_that_share_nothing_get_a_warning_and_no_alarm(
    caplog, seed, rows
):
    views = list(np.random.default_rng(seed).normal(size=(2, rows, 5)))
    fitted = MultiViewVAE(max_steps=150, random_state=seed).fit(views)
    assert (fitted.mismatch_proba(views) > 0.5).mean() < 0.02
    assert "could hardly be seen" in caplog.text


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda v: v[0], "Pass a list"),
        (lambda v: v[:1], "2 to 32 views"),
        (lambda v: [v[0], v[1][:-1]], r"\[40, 39\] rows"),
        (lambda v: [v[0], None], "Fitting needs each"),
        (lambda v: [x[:5] for x in v], "needs 20"),
        (lambda v: [v[0], 0 * v[1]], "View 1 has no column that varies"),
        (
            lambda v: [v[0], v[1] * np.inf],
            "View 1, row 0, column 0 is infinite",
        ),
    ],
)
def test_bad_views_are_named_and_leave_the_model_whole(model, change, message):
    before = model.model_
    with pytest.raises(InputError, match=message):
        model.fit(change(make(40)[0]))
    assert model.model_ is before
