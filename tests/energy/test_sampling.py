import math

import pytest
import torch

from mvtut.energy import HMC, Energy, gated_energy, log_partition
from mvtut.energy.diagnostics import effective_sample_size
from mvtut.energy.hmc import leapfrog, run_chains
from mvtut.energy.inpainting import conditional_mean
from mvtut.energy.mixture import Mixture

PRECISION = torch.tensor([[2.0, 1.2, 0.3], [1.2, 1.5, -0.4], [0.3, -0.4, 1.0]])
GAUSSIAN = Energy(lambda x: ((x @ PRECISION.to(x)) * x).sum(-1) / 2)


def test_leapfrog_is_reversible_and_of_second_order():
    x, v = torch.randn(2, 50, 3).double()

    def travel(x, v, steps):
        step = torch.tensor(1 / steps).double()
        return leapfrog(GAUSSIAN.gradient, x, v, step, steps)

    def error(steps):
        ends = (x, v), travel(x, v, steps)
        a, b = (GAUSSIAN.free_energy(p) + (q * q).sum(1) / 2 for p, q in ends)
        return (a - b).abs().mean()

    there, speed = travel(x, v, 10)
    torch.testing.assert_close(travel(there, -speed, 10), (x, -v))
    assert error(20) / error(40) == pytest.approx(4, rel=0.02)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_fixed_entries_stay_and_the_rest_follow_their_conditional(precision):
    start = torch.tensor([1.7, 0.0, 0.0]).repeat(8000, 1)
    fixed = torch.tensor([True, False, False])
    hmc, x = HMC(0.7, steps=3, precision=precision).eval(), start
    for _ in range(40):
        x = hmc(GAUSSIAN, x, fixed)
    assert torch.equal(x[:, 0], start[:, 0])
    covariance = PRECISION[1:, 1:].inverse()
    mean = -covariance @ PRECISION[1:, 0] * 1.7
    torch.testing.assert_close(x[:, 1:].mean(0), mean, atol=0.04, rtol=0)
    torch.testing.assert_close(x[:, 1:].T.cov(), covariance, atol=0.05, rtol=0)


@pytest.mark.parametrize("start", [1e-4, 1e4])
def test_the_step_size_recovers_from_any_start(start):
    hmc, x = HMC(start), torch.randn(256, 3)
    for _ in range(350):
        x = hmc(GAUSSIAN, x)
    assert x.isfinite().all()
    assert hmc.acceptance == pytest.approx(0.9, abs=0.06)
    tuned = hmc.step_size.item()
    run_chains(GAUSSIAN, x, 3, hmc)
    assert hmc.step_size == tuned and hmc.training


@pytest.mark.parametrize("r", [0.0, 0.5, 0.9])
def test_effective_sample_size_of_an_autoregression(r):
    draws = torch.randn(2000, 64, 2)
    for t in range(1, len(draws)):
        draws[t] = r * draws[t - 1] + math.sqrt(1 - r * r) * draws[t]
    share = effective_sample_size(draws) / (2000 * 64)
    assert share.tolist() == pytest.approx([(1 - r) / (1 + r)] * 2, rel=0.1)


def test_stuck_chains_count_once_each():
    draws = torch.randn(10).expand(500, 10)
    assert effective_sample_size(draws) == pytest.approx(10, rel=0.01)


def test_ais_finds_a_narrow_mode_that_holds_most_of_the_mass():
    scales = torch.tensor([[0.1], [1.5]]).expand(2, 40)
    funnel = Mixture(torch.tensor([9.0, 1.0]), torch.zeros(2, 40), scales**2)
    estimate = log_partition(funnel, funnel.sample(1000), steps=50)
    assert estimate.value == pytest.approx(math.log(10), abs=0.15)


def test_the_mixture_is_normalised_and_has_the_right_gradient():
    mixture = Mixture(
        torch.tensor([0.3, 0.7]), torch.randn(2, 1), torch.rand(2, 1) + 0.2
    )
    x = torch.linspace(-10, 10, 2001)[:, None]
    assert (-mixture.free_energy(x)).exp().sum() / 100 == pytest.approx(
        1, abs=1e-4
    )
    torch.testing.assert_close(
        mixture.gradient(x), Energy.gradient(mixture, x), atol=1e-3, rtol=1e-3
    )


@pytest.mark.parametrize("shared", [True, False])
def test_conditional_mean_against_quadrature(shared):
    model = gated_energy("mcrbm", 3, 4, 3).requires_grad_(False)
    model.bias.normal_(0, 3)
    A = torch.randn(3, 3).double() + 2 * torch.eye(3)
    masks = torch.tensor([[0, 1, 0], [1, 0, 1], [0, 0, 0]]).bool()
    masks, x = masks[: 1 if shared else 3], torch.randn(3).double()
    missing = masks.repeat(60, 1)
    y = conditional_mean(model, x.expand(len(missing), 3) @ A, A, missing, 0.3)
    filled = (y @ A.inverse()).view(60, -1, 3).mean(0)
    axis = torch.linspace(-8, 8, 401).double()
    for mask, got in zip(masks, filled, strict=True):
        axes = (
            axis if gone else v[None] for gone, v in zip(mask, x, strict=True)
        )
        grid = torch.cartesian_prod(*axes)
        mass = (-model.free_energy((grid @ A).float())).softmax(0).double()
        torch.testing.assert_close(got, mass @ grid, atol=0.03, rtol=0)
