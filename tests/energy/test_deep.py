"""Conditioning and stacking, against closed forms and enumeration."""

import itertools

import pytest
import torch

from mvtut.energy import KINDS, BinaryRBM, Learning, gated_energy
from mvtut.energy.conditional import gibbs_sweeps, settle
from mvtut.energy.deep import Stack, grow
from mvtut.energy.rbm import CentredRBM, flip
from mvtut.errors import InputError
from mvtut.muon import Muon, orthogonalise
from mvtut.solvers import conjugate_gradients


def bits(n):
    return torch.tensor(list(itertools.product([0.0, 1.0], repeat=n)))


def randomised(model):
    for p in model.requires_grad_(False).parameters():
        p.normal_(0, 0.7)
    return model


@pytest.mark.parametrize("kind", [k for k in KINDS if "normalised" not in k])
def test_settle_gives_the_conditional_gaussian(kind):
    field = randomised(gated_energy(kind, 5, 6, 3).double())
    x, m = torch.randn(1, 5).double(), torch.tensor([1, 0, 1, 1, 0]).bool()
    h = field.split(field.features(x))
    p = field.visible(h)
    μ, Σ = p.mean[0], p.covariance_matrix.view(5, 5)
    gain = Σ[m][:, ~m] @ Σ[~m][:, ~m].inverse()
    mean = μ[m] + gain @ (x[0] - μ)[~m]
    solved = settle(field, h, x, lambda v: v * m, 10)[0]
    torch.testing.assert_close(solved[m], mean)
    assert torch.equal(solved[~m], x[0, ~m])

    many = {name: units.expand(50_000, -1) for name, units in h.items()}
    draws = settle(field, many, x.expand(50_000, -1), lambda v: v * m, 5, True)
    expected = Σ[m][:, m] - gain @ Σ[~m][:, m]
    limit = 0.03 * expected.max().item()
    torch.testing.assert_close(
        draws[:, m].T.cov(), expected, atol=limit, rtol=0
    )


def test_sweeps_by_the_solver_match_exact_gibbs():
    field = randomised(gated_energy("mcrbm", 2, 3, 2))
    exact = start = torch.zeros(20_000, 2)
    for _ in range(15):
        exact = field.gibbs(exact)
    ours = gibbs_sweeps(field, start, 15, 3)
    torch.testing.assert_close(ours.mean(0), exact.mean(0), atol=0.06, rtol=0)
    torch.testing.assert_close(ours.std(0), exact.std(0), atol=0, rtol=0.04)


def test_a_solved_or_empty_system_stays_finite():
    target = torch.tensor([[0.0, 0.0], [1e-12, 0.0], [2.0, 4.0]])
    torch.testing.assert_close(
        conjugate_gradients(lambda v: 2 * v, target, 50), target / 2
    )


def test_dreams_follow_the_deep_models_distribution():
    stack = randomised(
        Stack([BinaryRBM(4, 3), CentredRBM(3, 2), CentredRBM(2, 2)])
    )
    stack.layers[2].centre.uniform_()
    top = (-stack.layers[2].free_energy(bits(2))).softmax(0)
    down = (
        stack.layers[1].visible({"mean": bits(2)}).log_prob(bits(3)[:, None])
    )
    exact = down.sum(-1).exp() @ top
    drawn = stack.dream(torch.zeros(40_000, 2), layer=3, sweeps=20)
    seen = (drawn[:, None] == bits(3)).all(-1).float().mean(0)
    torch.testing.assert_close(seen, exact, atol=0.01, rtol=0)
    with pytest.raises(InputError, match="1 to 3, not 4"):
        stack.features(bits(4), 4)


def test_upper_units_stay_alive_on_many_inputs_that_are_mostly_on():
    class Copy(BinaryRBM):
        def features(self, x):
            return x

    def batch(_):  # one hidden cause turns a tenth of the inputs off
        cause = flip(torch.full((64, 1), 0.5))
        return 0.9 - 0.8 * cause * (torch.arange(3000) < 300)

    stack = Stack([Copy(1, 1)])
    how = Learning("pcd", 64, learning_rate=0.01)
    grow(stack, [CentredRBM(3000, 4)], batch, 60, how)
    assert stack.features(flip(batch(0)), 2).std(0).max() > 0.3


def test_muon_evens_out_singular_values_and_descends():
    M = torch.randn(20, 8) * torch.linspace(0.3, 3, 8)
    assert orthogonalise(1e-25 * M).abs().max() < 1  # momentum that died out
    values = torch.linalg.svdvals(orthogonalise(M).float())
    assert values.min() > 0.6 and values.max() < 1.3
    weights = [
        torch.randn(s, requires_grad=True) for s in [(5,), (4, 3, 2, 2)]
    ]
    optimizer = Muon(weights, lr=0.1)
    for _ in range(150):
        optimizer.zero_grad()
        sum(w.square().sum() for w in weights).backward()
        optimizer.step()
    assert max(w.abs().max() for w in weights) < 0.3
