import math

import numpy as np
import pytest
import torch
from torch import nn

from mvtut.errors import InputError
from mvtut.multiview import (
    MMVAE,
    Bernoulli,
    Gaussian,
    GaussianLatent,
    bound,
    evaluation,
    pair_by_class,
    swap_matrix,
)
from mvtut.multiview.fitting import Optimisation, fit

HOW = Optimisation(k=2, learning_rate=1e-9)


def constant(likelihood, value=301.0):
    """A model that is right about data of that value, whatever its z."""
    encoder, decoder = nn.Linear(1, 2), nn.Linear(1, 1)
    for parameter in *encoder.parameters(), decoder.weight:
        nn.init.zeros_(parameter)
    nn.init.constant_(decoder.bias, value)
    model = MMVAE([encoder], [decoder], [likelihood], GaussianLatent(1))
    return model, pair_by_class([np.full((4, 1), value)], [[0, 1] * 2], 5)


def test_data_far_from_zero_is_not_rounded():
    model, pairs = constant(Gaussian(0.2))
    exact = pytest.approx(-math.log(0.2 * math.sqrt(math.tau)), abs=1e-4)
    assert evaluation.mean_log_likelihood(model, pairs, k=3) == exact
    assert -fit(model, pairs, "cm1", 1, HOW).loss[0] == exact


def test_a_checkpoint_of_another_likelihood_is_refused(tmp_path):
    fit(*constant(Gaussian(1.0)), "cm1", 1, HOW, path=tmp_path / "run")
    with pytest.raises(InputError, match=r"scale=1\.0.*scale=0\.05"):
        fit(*constant(Gaussian(0.05)), "cm1", 1, HOW, path=tmp_path / "run")


@pytest.mark.parametrize(
    "use, message",
    [
        (lambda m, p: fit(m, p, "cm1", 1, HOW), "from 0 to 1"),
        (lambda m, p: bound(m, [np.ones((2, 1))]), "must be a tensor"),
        (lambda m, p: bound(m, p.inputs(), [torch.ones(10, 1).byte()]), "255"),
        (lambda m, p: evaluation.fit_probes(m, p[0]), "have no class"),
        (lambda *_: swap_matrix([(0, 1), (0, 2)], 0.6), "Class 0 is in too"),
    ],
)
def test_mistakes_are_named(use, message):
    with pytest.raises(InputError, match=message):
        use(*constant(Bernoulli()))


@pytest.mark.parametrize(
    "method, sees, rebuilds", [("cm1", 0, 0), ("cm2", 1, 1), ("robust", 1, 0)]
)
def test_what_training_shows_the_encoder_and_asks_of_the_decoder(
    method, sees, rebuilds
):
    model, _ = constant(Gaussian())
    pairs = pair_by_class([[[0.0], [1.0]]], [[0, 1]], 4)
    pairs = pairs.corrupt([[[0, 1], [0, 1]]])[pairs.labels == 0]  # 0 shows 1
    seen = {}
    for name, part in ("in", model.encoders), ("out", model.likelihoods):
        part[0].register_forward_pre_hook(
            lambda _, given, name=name: seen.update({name: given[-1]})
        )
    fit(model, pairs, method, 1, HOW)
    assert (seen["in"] == sees).all() and (seen["out"] == rebuilds).all()
