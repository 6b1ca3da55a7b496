import numpy as np
import pytest
import torch
from scipy.special import softmax
from torch import nn

from mvtut.multiview import (
    MMVAE,
    Gaussian,
    GaussianLatent,
    evaluation,
    pair_by_class,
    swap_matrix,
)
from mvtut.multiview.probes import PairwiseSVM, couple


def test_coupling_recovers_consistent_probabilities():
    p = np.random.default_rng(0).dirichlet(np.ones(6), 20)
    wins = p[:, :, None] / (p[:, :, None] + p[:, None]) * (1 - np.eye(6))
    np.testing.assert_allclose(couple(wins), p, atol=1e-10)


def test_the_svm_finds_the_true_class_probabilities():
    rng = np.random.default_rng(0)
    centres, y = rng.normal(size=(4, 3)), rng.integers(4, size=6000)
    X = centres[y] + rng.normal(size=(6000, 3))
    exact = softmax(-np.square(X[:, None] - centres).sum(-1) / 2, axis=1)
    svm = PairwiseSVM().fit(1e3 * X, y + 10)
    assert np.abs(svm.predict_proba(1e3 * X) - exact).mean() < 0.015
    assert (svm.predict(1e3 * X) == exact.argmax(1) + 10).mean() > 0.95


@pytest.fixture
def copying():
    """One-hot views, and a model whose latent is a sharp copy of them."""
    encoder, decoder = nn.Linear(3, 6), nn.Identity()
    with torch.no_grad():
        encoder.weight.copy_(torch.eye(6, 3))
        encoder.bias.copy_(torch.tensor([0, 0, 0, -9, -9, -9]))
    model = MMVAE(
        [encoder] * 2, [decoder] * 2, [Gaussian()] * 2, GaussianLatent(3)
    )
    return model, pair_by_class([torch.eye(3)] * 2, [range(3)] * 2, 2000)


def test_probes_fitted_on_corrupted_pairs_learn_the_swap_rate(copying):
    model, clean = copying
    pairs = clean.corrupt([swap_matrix([(0, 1)], 0.3, 3), None])
    probes = evaluation.fit_probes(model, pairs)
    opinions = evaluation.probabilities(model, probes, pairs)
    fooled = pairs.swapped[:, 0].numpy()
    right = opinions[:, np.arange(len(pairs)), pairs.labels]
    np.testing.assert_allclose(right[0, fooled], 0.3, atol=0.03)
    assert right[1].min() > 0.99
    counts = evaluation.confusion(opinions, pairs.labels)
    assert (counts == 2000 * np.eye(3)).all()


def test_confusion_rows_are_true_classes():
    opinions = np.array([[[0.6, 0.4]], [[0.1, 0.9]]])
    counts = evaluation.confusion(opinions, np.array([0]))
    assert counts.tolist() == [[0, 1], [0, 0]]


def test_coherence_follows_the_direction_of_translation(copying):
    model, pairs = copying
    honest, confused = nn.Identity(), lambda x: x[:, [1, 0, 2]]
    table = evaluation.cross_coherence(model, [honest, confused], pairs)
    np.testing.assert_allclose(table, [[1, 1 / 3], [1, 1 / 3]])
    assert evaluation.joint_coherence(model, [honest, honest], 500) == 1
    joint = evaluation.joint_coherence(model, [honest, confused], 5000)
    assert joint == pytest.approx(1 / 3, abs=0.03)
