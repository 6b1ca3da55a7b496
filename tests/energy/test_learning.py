import itertools
import math

import pytest
import torch

from mvtut.energy import BinaryRBM, Learning, fit, gated_energy
from mvtut.energy.filters import DenseFilters
from mvtut.energy.fpcd import Learner
from mvtut.energy.gated import REACH
from mvtut.energy.pooling import topographic
from mvtut.energy.whitening import Whitening
from mvtut.errors import InputError


@pytest.mark.parametrize(
    "how",
    [
        Learning("cd", leapfrog_steps=5),
        Learning("pcd", leapfrog_steps=5),
        Learning("fpcd", leapfrog_steps=5),
        Learning("fpcd", gibbs=True),
    ],
)
def test_learning_comes_close_to_the_true_density(how):
    truth = torch.distributions.StudentT(4.0, 0.3, 0.7)
    x, model = truth.sample((20_000, 1)), gated_energy("pot", 1, 1, 0)
    fit(model, x, 400, how)
    grid = torch.linspace(-40, 40, 8001)[:, None]
    log_z = (-model.free_energy(grid)).logsumexp(0) + math.log(0.01)
    kl = truth.log_prob(x).mean() + model.free_energy(x).mean() + log_z
    gaussian = (
        truth.log_prob(x).mean() + (math.tau * math.e * x.var()).log() / 2
    )
    assert kl < gaussian / 2


def test_an_rbm_learns_four_noisy_patterns():
    patterns = torch.eye(4).repeat_interleave(2, 1) * 0.9 + 0.05
    states = torch.tensor(list(itertools.product([0.0, 1.0], repeat=8)))
    each = torch.distributions.Bernoulli(patterns).log_prob(states[:, None])
    p = each.sum(-1).exp().mean(1)
    model = BinaryRBM(8, 8, patterns.mean(0))
    fit(model, states[torch.multinomial(p, 20_000, True)], 800)
    log_q = (-model.free_energy(states)).log_softmax(0)
    assert p @ (p.log() - log_q) < 0.15  # from over 1.5 nats at the start


def test_fast_weights_follow_the_gradient_decay_and_drive_the_chains():
    model = BinaryRBM(2, 1)
    how = Learning(fast_rate=5.0, restarts=0)
    learner = Learner(model, torch.zeros(500, 2), how, 1)
    model.bias.grad = torch.tensor([-3.0, 3.0])
    learner.after_update()
    learner.after_update()
    expected = torch.tensor([9.75, -9.75])  # 5 × (1 + 19/20)
    torch.testing.assert_close(learner.perturbed.bias.data, expected)
    assert not model.bias.any()
    assert learner.sample(torch.zeros(1, 2)).mean(0).round(
        decimals=1
    ).tolist() == [1, 0]


@pytest.mark.parametrize("method, moved", [("cd", 1.0), ("pcd", 0.01)])
def test_where_the_chains_start(method, moved):
    learner = Learner(
        gated_energy("grbm", 1, 0, 1),
        torch.zeros(5000, 1),
        Learning(method),
        1,
    )
    learner.hmc.step_size.fill_(1e-6)
    share = (learner.sample(torch.full((7, 1), 9.0)) > 8).float().mean()
    assert share == pytest.approx(moved, abs=0.005)


def heavy_tailed(n=500, d=6):
    return torch.randn(n, d) * torch.randn(n, 1).exp() / math.e


def test_constraints_hold_after_training_and_pooling_waits():
    model, moved = gated_energy("mcrbm", 6, 9, 12, "learnt"), []
    model.mean.filters.weight.data *= 20
    P = model.covariance.pooling.P
    fit(
        model,
        heavy_tailed(),
        30,
        watch=lambda *_: moved.append(not torch.allclose(P, torch.eye(9))),
    )
    assert moved.index(True) == 11
    assert P.min() >= 0 and torch.allclose(P.sum(0), torch.ones(9))
    assert model.covariance.filters.matrix().norm(dim=0).std() < 1e-6
    assert (
        torch.linalg.matrix_norm(model.mean.filters.matrix(), 2) < REACH + 1e-4
    )


@pytest.mark.parametrize("shape", [(5, 9), (9, 5)])
def test_limit_cuts_only_the_large_singular_values(shape):
    bank = DenseFilters(*shape, length=2.0).double()
    before = torch.linalg.svdvals(bank.matrix())
    bank.limit(2.0)
    assert before.max() > 2 > before.min()
    torch.testing.assert_close(
        torch.linalg.svdvals(bank.matrix()), before.clamp(max=2)
    )


def test_a_topographic_gate_pools_its_neighbours_round_the_edge():
    P = topographic(20)  # four rows of five
    assert P[:, 0].nonzero()[:, 0].tolist() == [0, 1, 4, 5, 6, 9, 15, 16, 19]
    torch.testing.assert_close(P.sum(0), torch.ones(20))


@pytest.mark.parametrize("stop", [4, 17])
def test_resuming_restores_chains_fast_weights_and_step_size(stop, tmp_path):
    def run(path, stop=None):
        def watch(step, _):
            if step == stop:
                raise KeyboardInterrupt

        torch.manual_seed(0)
        model = gated_energy("mcrbm", 6, 4, 3, "learnt")
        return fit(
            model, heavy_tailed(), 24, watch=watch, path=path, save_every=0
        )

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "run", stop)
    resumed, unbroken = run(tmp_path / "run", 0), run(None)
    torch.testing.assert_close(
        resumed.state_dict(), unbroken.state_dict(), atol=0, rtol=0
    )


@pytest.mark.parametrize(
    "model, data, message",
    [
        (
            BinaryRBM(2, 2),
            [[0, 1], [255, 0]],
            "Row 1, column 0 .* from 0 to 1",
        ),
        (gated_energy("pot", 2, 2, 0), [[0, math.nan]], "column 1 .* nan"),
        (gated_energy("pot", 2, 2, 0), [[0, 1, 2]], r"needs \(rows, 2\)"),
    ],
)
def test_bad_data_is_named(model, data, message):
    with pytest.raises(InputError, match=message):
        fit(model, torch.tensor(data), 3)


def test_a_checkpoint_of_the_other_mcrbm_is_refused(tmp_path):
    x, path = heavy_tailed(), tmp_path / "run"
    fit(gated_energy("mcrbm", 6, 2, 2), x, 1, path=path)
    with pytest.raises(InputError, match="normalised was False"):
        fit(gated_energy("mcrbm-normalised", 6, 2, 2), x, 1, path=path)


def test_whitening_its_inverse_and_its_jacobian():
    x = torch.randn(9000, 4).double() @ torch.randn(4, 4).double() + 5
    whitening = Whitening(4, 4).fit(x)
    y = whitening(x)
    torch.testing.assert_close(y.T.cov(correction=0), torch.eye(4).double())
    torch.testing.assert_close(whitening.inverse(y), x)
    covariance = x.T.cov(correction=0)
    assert whitening.log_jacobian() == pytest.approx(-covariance.logdet() / 2)
    fewer = Whitening(4, 3).fit(x)
    lost = (fewer.inverse(fewer(x)) - x).square().sum(1).mean()
    assert lost == pytest.approx(torch.linalg.eigvalsh(covariance)[0])
    with pytest.raises(InputError, match="fewer than 4 directions"):
        Whitening(4, 4).fit(x[:3])
