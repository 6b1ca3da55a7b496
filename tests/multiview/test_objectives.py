"""Every objective against closed forms and quadrature, in float64."""

import math

import pytest
import torch
from torch.distributions import Normal, kl_divergence

from mvtut.devices import CPU, autocast
from mvtut.errors import InputError
from mvtut.multiview import (
    LaplaceLatent,
    bound,
    elbo,
    log_likelihood,
    objectives,
)
from mvtut.multiview.linear import LinearGaussian
from mvtut.multiview.recipes import RECIPES, digit_model


def toy(views, size=1):
    """Experts that overlap, and that depend on their inputs."""
    loadings = [0.6 * torch.randn(2, size) for _ in range(views)]
    model = LinearGaussian(loadings, noise=0.9)
    for parameter in model.encoders.parameters():
        torch.nn.init.normal_(parameter, std=0.25)
    return model


def repeated(views, n):
    return [x.expand(n, -1) for x in views]


def exact_bound_of_two_samples(model, inputs, targets):
    """Eq. 4 at K = 2, by quadrature, sharing no code with `bound`."""
    noise = torch.linspace(-7, 7, 281, dtype=torch.float64)
    mass = (-(noise**2) / 2).softmax(0)
    experts = [model.expert(m, x) for m, x in enumerate(inputs)]
    total = 0
    for expert in experts:
        z = (expert.mean + expert.scale * noise).reshape(-1, 1)
        p = model.latent.prior().log_prob(z)[:, 0]
        for decoder, x, likelihood in zip(
            model.decoders, targets, model.likelihoods, strict=True
        ):
            log_p = Normal(decoder(z), model.noise).log_prob(x).sum(-1)
            p = p + likelihood.weight * log_p
        q = sum(e.log_prob(z)[:, 0].exp() for e in experts) / len(experts)
        w = p.exp() / q
        total = total + mass @ ((w[:, None] + w) / 2).log() @ mass
    return total / len(experts)


@pytest.mark.parametrize("gradient", ["dense", "resampled"])
@pytest.mark.parametrize("views", [1, 2, 3])
def test_value_and_gradient_are_unbiased(views, gradient):
    model = toy(views).requires_grad_()
    model.likelihoods[0].weight = 1.7
    inputs, targets = model.sample(1), model.sample(1)
    parameters = list(model.parameters())

    def with_gradient(value):
        slopes = torch.autograd.grad(value, parameters)
        return torch.cat([value.view(1), *(g.flatten() for g in slopes)])

    exact = with_gradient(exact_bound_of_two_samples(model, inputs, targets))
    batch = repeated(inputs, 4000), repeated(targets, 4000)
    draws = torch.stack(
        [
            with_gradient(bound(model, *batch, 2, gradient).mean())
            for _ in range(40)
        ]
    )
    error = draws.std(0) / math.sqrt(len(draws))
    assert error.max() < 0.02  # or the next line would prove little
    assert ((draws.mean(0) - exact).abs() < 4.5 * error).all()


@pytest.mark.parametrize("name", RECIPES)
def test_resampling_averages_to_the_dense_gradient_of_the_same_noise(
    name, monkeypatch
):
    """Exactly: force each pick in turn, and weight it by its probability."""
    model = digit_model(RECIPES[name].design).double()
    x = [torch.rand(1, 1, 28, 28).double(), torch.rand(1, 3, 32, 32).double()]

    def slopes(gradient):
        torch.manual_seed(1)
        value = bound(model, x, k=2, gradient=gradient).sum()
        grads = torch.autograd.grad(value, list(model.parameters()))
        return torch.cat([value.view(1), *(g.flatten() for g in grads)])

    dense = slopes("dense")
    torch.manual_seed(1)
    experts, z = objectives.draw(model, x, x, 2)
    shares = objectives.log_weights(model, experts, z, x).softmax(0).detach()
    mean = 0
    for a, b in (0, 0), (0, 1), (1, 0), (1, 1):
        pick = torch.tensor([a, b]).view(1, 2, 1)
        monkeypatch.setattr(torch.Tensor, "argmax", lambda *_, p=pick, **k: p)
        mean = mean + shares[a, 0] * shares[b, 1] * slopes("resampled")
    torch.testing.assert_close(mean, dense)


@pytest.mark.parametrize("robust", [False, True])
def test_the_gap_is_the_kl_to_the_targets_posterior(robust):
    model = toy(1)
    inputs = model.sample(3)
    targets = model.sample(3) if robust else inputs
    p = model.posterior(targets)
    kl = kl_divergence(model.expert(0, inputs[0]), Normal(p.mean, p.stddev))
    value = elbo(model, inputs, targets if robust else None, k=200_000)
    gap = model.log_evidence(targets) - value
    torch.testing.assert_close(gap, kl[:, 0], atol=0.02, rtol=0)


@pytest.mark.parametrize("views", [1, 2, 4])
@torch.no_grad()
def test_bounds_rise_with_k_and_stay_below_the_evidence(views):
    model = toy(views, size=2)
    x = model.sample(4000)
    values = [bound(model, x, k=k).mean() for k in (1, 4, 32)]
    assert values[0] < values[1] < values[2] < model.log_evidence(x).mean()


@pytest.mark.parametrize("laplace", [False, True])
@pytest.mark.parametrize("views", [1, 3])
def test_log_likelihood_is_exact_and_ignores_view_weights(views, laplace):
    model = toy(views)
    model.likelihoods[0].weight = 5.0
    x = model.sample(3)
    exact = model.log_evidence(x)
    if laplace:
        model.latent = LaplaceLatent(1).double()
        z = torch.linspace(-12, 12, 4801).double()[:, None, None]
        log_p = Normal(z @ model.W.T, 0.9).log_prob(torch.cat(x, 1)).sum(-1)
        exact = (log_p - z[..., 0].abs()).logsumexp(0) + math.log(0.005 / 2)
    estimate = log_likelihood(model, x, k=50_000)
    torch.testing.assert_close(estimate, exact, atol=0.03, rtol=0)


def test_chunks_do_not_change_the_value(monkeypatch):
    model = toy(3, size=2)
    x = model.sample(5)
    monkeypatch.setattr(objectives, "CPU_CHUNK", 20)
    values = []
    for gradient in "dense", "resampled":
        torch.manual_seed(1)
        values.append(bound(model, x, k=7, gradient=gradient))
    torch.testing.assert_close(*values)


@pytest.mark.parametrize(
    "layer", [torch.nn.Dropout(), torch.nn.BatchNorm1d(2)]
)
def test_a_noisy_decoder_gets_the_dense_gradient(layer):
    model = toy(1)
    x = model.sample(5)
    model.decoders[0] = torch.nn.Sequential(model.decoders[0], layer.double())
    slopes = []
    for gradient in "dense", "resampled":
        torch.manual_seed(1)
        value = bound(model, x, k=4, gradient=gradient).sum()
        slopes.append(torch.autograd.grad(value, model.encoders[0].bias))
    torch.testing.assert_close(*slopes)


def test_bfloat16_keeps_every_gradient_and_the_value():
    model = digit_model(RECIPES["paper"].design)
    x = [torch.rand(4, 1, 28, 28), torch.rand(4, 3, 32, 32)]
    values = []
    for precision in "float32", "bfloat16":
        torch.manual_seed(1)
        with autocast(CPU, precision):
            values.append(bound(model, x, k=3).mean())
    values[1].backward()
    assert all(p.grad.abs().sum() > 0 for p in model.parameters())
    assert abs(values[0] - values[1]) < 1  # of several thousand nats


def test_no_tensor_is_made_on_the_wrong_device():
    model = digit_model(RECIPES["paper"].design).to("meta")
    x = [
        torch.rand(2, 1, 28, 28).to("meta"),
        torch.rand(2, 3, 32, 32).to("meta"),
    ]
    bound(model, x, k=3).sum().backward()
    assert all(p.grad.is_meta for p in model.parameters())


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda x: {"inputs": [x[0], x[1][:3]]}, r"inputs have \[4, 3\] rows"),
        (lambda x: {"inputs": x[:1]}, "list of 2 inputs"),
        (lambda x: {"inputs": x[0]}, "bare tensor"),
        (lambda x: {"targets": [v[:1] for v in x]}, "4 inputs but 1 targets"),
        (lambda x: {"targets": [x[0], x[1][:, :1]]}, "Decoder 1 gives"),
        (lambda x: {"k": 0}, "at least 1"),
        (lambda x: {"gradient": "dreg"}, "resampled, dense"),
    ],
)
def test_bad_arguments_are_named(change, message):
    model = toy(2)
    x = model.sample(4)
    with pytest.raises(InputError, match=message):
        bound(model, **{"inputs": x} | change(x))


def test_the_chosen_sample_follows_the_weights_beyond_two_samples():
    """At K = 2, noise of the wrong sign would choose just as well."""
    model = toy(1)
    x = repeated(model.sample(1), 200_000)
    q = Normal(torch.zeros(1, 200_000, 1).double().requires_grad_(), 2.0)

    def slopes(gradient):
        torch.manual_seed(1)
        value = bound(model, q, x, 10, gradient).sum()
        return torch.autograd.grad(value, q.loc)[0].flatten()

    # Given the samples, the resampled gradient has the dense one as its
    # mean, so the difference is uncorrelated with the dense one.
    dense = slopes("dense")
    products = (slopes("resampled") - dense) * (dense - dense.mean())
    assert abs(products.mean()) < 4 * products.std() / math.sqrt(len(dense))
