import numpy as np
import pytest
import torch

from mvtut.errors import InputError
from mvtut.multiview import pair_by_class, swap_matrix
from mvtut.multiview.fitting import roles


def labelled(classes=4, sizes=(40, 52), per_class=5000, seed=0):
    """Pairs in which each row holds its own class."""
    labels = [torch.randperm(n) % classes for n in sizes]
    views = [y[:, None].float() for y in labels]
    return pair_by_class(views, labels, per_class, seed)


def classes_of(views):
    return torch.cat(views, 1).long().numpy()


@pytest.mark.parametrize("seed", range(4))
def test_corruption_follows_any_matrix_and_keeps_the_truth(seed):
    rng = np.random.default_rng(seed)
    matrices = [*rng.dirichlet(np.ones(4), size=(2, 4)), None]
    clean = labelled(sizes=(40, 52, 9), seed=seed)
    pairs = clean.corrupt(matrices, seed)
    labels, shown = pairs.labels, classes_of(pairs.inputs())

    assert np.bincount(labels).tolist() == [5000] * 4
    assert (classes_of(pairs.targets()) == labels[:, None]).all()
    assert torch.equal(pairs.clean, clean.clean) and not clean.swapped.any()
    assert (pairs.swapped.numpy() == (shown != labels[:, None])).all()
    for m, matrix in enumerate([*matrices[:2], np.eye(4)]):
        counts = np.zeros((4, 4))
        np.add.at(counts, (labels, shown[:, m]), 1)
        np.testing.assert_allclose(counts / 5000, matrix, atol=0.03)


def test_rows_are_used_evenly_and_partners_vary():
    pairs = labelled(sizes=(40, 40))
    assert set(pairs.clean[:, 0].bincount().tolist()) == {500}
    assert len(pairs.clean.unique(dim=0)) == 4 * 10 * 10


def test_the_papers_pairs_are_indices_alone():
    pairs = labelled(classes=10, per_class=135_000)
    assert len(pairs) == 1_350_000 and pairs.clean.nbytes == 10_800_000
    assert pairs.shown is pairs.clean


def test_each_method_sees_and_reconstructs_the_right_views():
    pairs = labelled().corrupt([swap_matrix([(0, 1)], 0.5, 4), None])
    corrupted = {
        method: [bool(side.swapped.any()) for side in roles(method, pairs)]
        for method in ("cm1", "cm2", "robust")
    }
    assert corrupted == {
        "cm1": [False, False],
        "cm2": [True, True],
        "robust": [True, False],
    }


@pytest.mark.parametrize(
    "matrices, message",
    [
        ([None, [[0.7, 0.2], [0, 1]]], "class 0 .* view 1 sums to 0.9"),
        ([[[1, 0], [1.5, -0.5]], None], "class 1 .* negative"),
        ([[[1, 0], [np.nan, 1]], None], "missing"),
        ([np.eye(3), None], r"shape \(3, 3\)"),
        ([[[1, 0], [1]], None], "not a table"),
        ([np.eye(2)], "1 transition matrices for 2 views"),
    ],
)
def test_bad_matrices_are_named(matrices, message):
    with pytest.raises(InputError, match=message):
        labelled(classes=2, per_class=3).corrupt(matrices)


@pytest.mark.parametrize(
    "labels, message",
    [
        ([0, 1, 0], "View 1 has 4 rows"),
        ([0, 0, 0, 0], "View 1 has no row of class 1"),
        ([0, 1, 0.5, 1], "must be 0, 1, 2"),
        (list("abab"), "must be 0, 1, 2"),
    ],
)
def test_bad_labels_are_named(labels, message):
    with pytest.raises(InputError, match=message):
        pair_by_class([torch.rand(4, 2)] * 2, [[0, 1, 0, 1], labels], 3)
