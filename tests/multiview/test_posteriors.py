"""Every posterior against closed forms, with views missing too."""

import numpy as np
import pytest
import torch
from scipy.stats import multivariate_normal, multivariate_t
from torch import nn

from mvtut.multiview import (
    MVAE,
    Gaussian,
    GaussianLatent,
    MoPoE,
    bound,
    log_likelihood,
)
from mvtut.multiview.agreement import Agreement
from mvtut.multiview.calibration import Calibration
from mvtut.multiview.correlation import FREEDOM, Correlation
from mvtut.multiview.model import stand_ins
from mvtut.multiview.posteriors import POSTERIORS, assemble


def linear_parts(M):
    """x_m = (m + 1) z + unit noise, with a standard normal z."""
    decoders = [nn.Linear(1, 1, bias=False) for _ in range(M)]
    for m, decoder in enumerate(decoders):
        nn.init.constant_(decoder.weight, m + 1)
    return decoders, [Gaussian() for _ in range(M)], GaussianLatent(1)


def evidence(views):
    kept = [m for m, x in enumerate(views) if x is not None]
    w = np.array(kept) + 1.0
    x = torch.cat([views[m] for m in kept], 1)
    return multivariate_normal(cov=np.outer(w, w) + np.eye(len(w))).logpdf(x)


@pytest.mark.parametrize("absent", [(), (1,), (0, 2)])
def test_the_product_of_exact_experts_makes_the_bound_exact(absent):
    encoders = [nn.Linear(1, 2) for _ in range(3)]
    for w, encoder in enumerate(encoders, 1):
        raw_scale = np.log(np.expm1(np.log(2) / w))
        encoder.weight.data = torch.tensor([[1 / w], [0.0]])
        encoder.bias.data = torch.tensor([0.0, raw_scale]).float()
    model = MVAE(encoders, *linear_parts(3))
    views = [None if m in absent else torch.randn(5, 1) for m in range(3)]
    np.testing.assert_allclose(
        bound(model, views).detach(), evidence(views), atol=1e-4
    )


@pytest.mark.parametrize("name", POSTERIORS)
@pytest.mark.parametrize("absent", [(), (0,), (0, 1)])
def test_any_posterior_estimates_the_evidence(name, absent):
    trunks = [nn.Linear(1, 4) for _ in range(3)]
    model = assemble(name, trunks, [4] * 3, *linear_parts(3))
    views = [None if m in absent else torch.randn(3, 1) for m in range(3)]
    estimate = log_likelihood(model, views, k=20_000)
    np.testing.assert_allclose(estimate, evidence(views), atol=0.08)
    robust = bound(model, views, [torch.randn(3, 1) for _ in range(3)], k=3)
    robust.sum().backward()
    assert trunks[2].weight.grad.abs().sum() > 0


@pytest.mark.parametrize("name", POSTERIORS)
def test_an_absent_view_has_no_effect_on_its_row(name):
    model = assemble(name, [nn.Identity()] * 3, [1] * 3, *linear_parts(3))
    codes, _ = model.encode([torch.randn(4, 1) for _ in range(3)])
    present = torch.tensor([[1, 0, 0, 1], [1, 1, 0, 0], [1, 1, 1, 1]]).bool()
    spoilt = [
        c.where(p[:, None], 9) for c, p in zip(codes, present, strict=True)
    ]
    ours = model.combine(codes, present).mean
    torch.testing.assert_close(model.combine(spoilt, present).mean, ours)
    assert not model.combine(spoilt, present | True).mean.allclose(ours)


def test_subsets_and_stand_ins():
    for M, count in (2, 3), (3, 7), (8, 17):
        subsets = MoPoE([nn.Identity()] * M, *linear_parts(M)).subsets("cpu")
        assert len(subsets.unique(dim=0)) == count and subsets.any(1).all()
    present = torch.tensor([[0, 1, 0, 1]]).bool().T
    chosen = stand_ins(torch.arange(4.0).view(4, 1, 1), present)
    assert sorted(chosen.flatten().tolist()) == [1, 1, 3, 3]


def test_correlation_against_scipy():
    witness = Correlation([2, 1, 3])
    data = (torch.randn(300, 6) @ torch.randn(6, 6)).double()
    witness.fit(data, torch.ones(300), ridge=0.1)
    Σ = data.T.cov(correction=0).numpy() + 0.1 * np.eye(6)
    x = (data[:4] - data.mean(0)).numpy()
    families = (
        lambda S: multivariate_normal(cov=S),
        lambda S: multivariate_t(shape=S, df=FREEDOM),
    )
    for present, own, rest in (
        ([1, 1, 1], [2], [0, 1, 3, 4, 5]),
        ([1, 1, 0], [2], [0, 1]),
    ):
        here = torch.tensor(present).bool()[:, None].expand(3, 4)
        scores = witness(data[:4], here)[:, 1]
        for family, ours in zip(families, scores.T, strict=True):
            both, a, b = (
                family(Σ[np.ix_(k, k)]).logpdf(x[:, k])
                for k in (own + rest, own, rest)
            )
            np.testing.assert_allclose(ours, both - a - b, atol=1e-4)


def test_agreement_learns_the_log_of_the_number_of_classes():
    agreement, present = (
        Agreement([4, 4]),
        torch.ones(2, 256, dtype=torch.bool),
    )
    codes = [torch.eye(4).repeat(64, 1)] * 2
    optimizer = torch.optim.Adam(agreement.parameters(), 0.03)
    for _ in range(60):
        optimizer.zero_grad()
        agreement.loss(codes, present).backward()
        optimizer.step()
    agreement.remember(codes, present)
    assert (agreement(codes, present) - np.log(4)).abs().max() < 0.02
    assert agreement([codes[0], codes[1].roll(1, 0)], present).max() < -3


@pytest.mark.parametrize("rate", [0.0, 0.25])
def test_calibration_finds_the_contamination_without_a_clean_row(rate):
    origin = torch.arange(3).repeat(4000)
    wrong = (origin > 0) | (torch.rand(len(origin)) < rate)
    score = torch.randn(len(origin)) + 1.5 - 3 * wrong  # so r = -3 · score
    scores = score[:, None, None].expand(-1, 2, 1)
    judged = torch.ones(len(origin), 2, dtype=torch.bool)
    calibration = Calibration(2, 1)
    calibration.fit(scores, judged, origin)
    assert calibration.contamination() == pytest.approx(rate, abs=0.025)
    ours = 1 - calibration(scores, judged, 0.5)[:, 0]
    assert (ours - (-3 * score).sigmoid()).abs().mean() < 0.02
