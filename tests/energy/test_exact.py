"""Every model against enumeration, quadrature and autograd, in float64."""

import itertools
import math

import pytest
import torch

from mvtut.energy import HMC, KINDS, BinaryRBM, gated_energy, log_partition
from mvtut.energy.units import GammaUnits
from mvtut.errors import InputError

POOLED = [
    f"{k} {p}" for k in ("mcrbm", "mpot") for p in ("topographic", "learnt")
]
MODELS = [*KINDS, *POOLED, "rbm"]


def bits(n):
    return torch.tensor(list(itertools.product([0.0, 1.0], repeat=n))).double()


class Case:
    """A tiny model with random weights, and every state it has, on a grid."""

    def __init__(self, name):
        torch.manual_seed(1)
        self.binary = name == "rbm"
        kind, *pooling = name.split()
        if self.binary:
            self.model = BinaryRBM(5, 3).double()
            self.grid, self.log_cell = bits(5), 0.0
        else:
            self.model = gated_energy(kind, 2, 2, 2, *pooling).double()
            axis = torch.linspace(-12, 12, 301).double()
            self.grid = torch.cartesian_prod(axis, axis)
            self.log_cell = 2 * math.log(0.08)
        for label, p in self.model.named_parameters():
            p.data.normal_(0, 0.3 if "log_" in label else 0.9)
            if label.endswith(".P"):
                p.data.abs_()
        self.model.requires_grad_(False)
        self.x = self.grid[:4] if self.binary else torch.randn(4, 2).double()
        log_p = -self.model.free_energy(self.grid)
        self.log_z = log_p.logsumexp(0).item() + self.log_cell
        self.mass = log_p.softmax(0)

    def hidden_states(self):
        """All h, and the log of the volume that each one stands for."""
        axes, volumes = {}, []
        for name, p in self.model.hidden(self.x[:1]).items():
            part = getattr(self.model, name)
            if isinstance(getattr(part, "gates", None), GammaUnits):
                log_h = torch.linspace(-45, 4, 197).double()
                log_h = torch.cartesian_prod(log_h, log_h)
                axes[name] = log_h.exp()
                volumes.append(log_h.sum(1) + 2 * math.log(0.25))
            else:
                axes[name] = bits(p.mean.shape[1])
                volumes.append(torch.zeros(len(axes[name])).double())
        ranges = (torch.arange(len(a)) for a in axes.values())
        index = [i.flatten() for i in torch.meshgrid(*ranges, indexing="ij")]
        h = {n: axes[n][i] for n, i in zip(axes, index, strict=True)}
        return h, sum(v[i] for v, i in zip(volumes, index, strict=True))

    def exact_samples(self, n):
        x = self.grid[torch.multinomial(self.mass, n, replacement=True)]
        return x if self.binary else x + 0.08 * (torch.rand_like(x) - 0.5)

    def assert_distributed(self, x):
        for power in 1, 2:
            mean = self.mass @ self.grid**power
            variance = self.mass @ self.grid ** (2 * power) - mean**2
            error = (variance / len(x)).sqrt()
            assert (((x**power).mean(0) - mean).abs() < 4.5 * error).all()


@pytest.fixture(params=MODELS)
def case(request):
    return Case(request.param)


def test_free_energy_and_hidden_units_against_enumeration(case):
    h, log_volume = case.hidden_states()
    for x in case.x.split(1):
        log_joint = -case.model.energy(x, h)
        F = -(log_joint + log_volume).logsumexp(0)
        torch.testing.assert_close(case.model.free_energy(x)[0], F)
        given = case.model.hidden(x)
        log_p = sum(given[name].log_prob(h[name]).sum(-1) for name in h)
        torch.testing.assert_close(log_p, log_joint + F)
        mean = (log_p + log_volume).exp() @ torch.cat(list(h.values()), 1)
        torch.testing.assert_close(case.model.features(x)[0], mean)


def test_gradient_against_autograd(case):
    x = (3 * torch.randn_like(case.x)).requires_grad_()
    (expected,) = torch.autograd.grad(case.model.free_energy(x).sum(), x)
    torch.testing.assert_close(case.model.gradient(x), expected)


def test_inputs_given_hidden_units_against_brute_force(case):
    h = {name: p.sample() for name, p in case.model.hidden(case.x).items()}
    if getattr(getattr(case.model, "covariance", None), "normalised", False):
        with pytest.raises(InputError, match="not Gaussian"):
            case.model.visible(h)
        return
    log_p = case.model.visible(h).log_prob(case.grid[:, None])
    log_p = log_p.sum(-1) if case.binary else log_p
    brute = -case.model.energy(case.grid[:, None], h)
    torch.testing.assert_close(
        log_p, brute.log_softmax(0) - case.log_cell, atol=1e-5, rtol=0
    )


@pytest.mark.parametrize("name", [m for m in MODELS if m != "rbm"])
def test_hmc_reaches_the_model_from_a_poor_start(name):
    case = Case(name)
    # Steps so coarse that only the Metropolis test keeps the moments right.
    hmc, x = HMC(0.5, steps=5, target=0.6), torch.ones(4000, 2).double()
    for step in range(80):
        x = hmc.train(step < 40)(case.model, x)
    assert hmc.acceptance == pytest.approx(0.6, abs=0.05)
    case.assert_distributed(x)


@pytest.mark.parametrize("name", [m for m in MODELS if "normalised" not in m])
def test_gibbs_reaches_the_model_from_a_poor_start(name):
    case = Case(name)
    x = torch.ones(4000, case.grid.shape[1]).double()
    for _ in range(60):
        x = case.model.gibbs(x)
    case.assert_distributed(x)


def test_ais_against_the_exact_log_z(case):
    like = 0.7 * case.exact_samples(200)  # a start that is visibly wrong
    estimate = log_partition(case.model, like, steps=30, chains=1000)
    assert 0 < estimate.error < 0.03
    assert abs(estimate.value - case.log_z) < 4 * estimate.error


def test_the_mcrbm_is_the_slides_energy():
    model = gated_energy("mcrbm", 3, 4, 2, "learnt").double()
    C, W = model.covariance.filters.matrix(), model.mean.filters.matrix()
    P = model.covariance.pooling.P.data.uniform_()
    for bias in (
        model.log_precision,
        model.covariance.gates.bias,
        model.mean.bias,
    ):
        bias.data.zero_()
    x, hc, hm = (torch.rand(n).double() for n in (3, 4, 2))
    slides = x @ C @ (P @ hc).diag() @ C.T @ x / 2 + x @ x / 2 - x @ W @ hm
    ours = model.energy(x, {"covariance": hc, "mean": hm})
    torch.testing.assert_close(ours, slides)


def test_the_normalised_mcrbm_is_its_authors_free_energy():
    model = Case("mcrbm-normalised").model
    model.log_precision.zero_()
    C, W = model.covariance.filters.matrix(), model.mean.filters.matrix()
    x = torch.randn(2).double()
    u = x / (x @ x / 2 + 0.5).sqrt()
    gates = (model.covariance.gates.bias - (u @ C) ** 2 / 2).exp().log1p()
    means = (model.mean.bias + x @ W).exp().log1p()
    F = x @ x / 2 - model.bias @ x - gates.sum() - means.sum()
    torch.testing.assert_close(model.free_energy(x), F)
