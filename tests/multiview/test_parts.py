"""Likelihoods, latents and networks against PyTorch's own definitions."""

import pytest
import torch
from torch import distributions, nn
from torch.nn import functional as F

from mvtut.errors import InputError
from mvtut.multiview import (
    Bernoulli,
    Gaussian,
    GaussianLatent,
    Laplace,
    LaplaceLatent,
    networks,
)
from mvtut.multiview.augmentation import jitter
from mvtut.multiview.recipes import (
    RECIPES,
    digit_model,
    load_digit_model,
    save_digit_model,
)


@pytest.mark.parametrize("shape", [(), (5,), (3, 4, 4)])
@pytest.mark.parametrize(
    "ours, theirs",
    [
        (Gaussian(0.3), lambda out: distributions.Normal(out, 0.3)),
        (Laplace(0.75), lambda out: distributions.Laplace(out, 0.75)),
        (Bernoulli(), lambda out: distributions.Bernoulli(logits=out)),
    ],
)
def test_likelihoods(ours, theirs, shape):
    output = 4 * torch.randn(2, 6, *shape).double()
    x = torch.rand(6, *shape).round().double()
    expected = theirs(output).log_prob(x).reshape(2, 6, -1).sum(-1)
    torch.testing.assert_close(ours(output, x), expected)
    torch.testing.assert_close(ours.mean(output), theirs(output).mean)


@pytest.mark.parametrize("options", [{"scale": 0}, {"weight": float("nan")}])
def test_impossible_likelihoods_are_refused(options):
    with pytest.raises(InputError):
        Laplace(**options)


def test_latent_scales():
    raw = 50 * torch.randn(7, 20)
    scale = LaplaceLatent(20)(raw, raw).scale
    torch.testing.assert_close(scale.mean(-1), torch.ones(7))
    assert GaussianLatent(20)(raw, raw).scale.min() > 0
    assert GaussianLatent(3).prior().scale.tolist() == [1, 1, 1]


def test_fast_up_convolutions_are_the_plain_ones():
    seed, last = networks.Seed(5, 6).double(), networks.SubPixel(4, 3).double()
    z, x = torch.randn(2, 5).double(), torch.randn(2, 4, 5, 7).double()
    torch.testing.assert_close(
        seed(z), F.conv_transpose2d(z[..., None, None], seed.weight, seed.bias)
    )
    torch.testing.assert_close(
        last(x), F.conv_transpose2d(x, last.weight, last.bias, 2, 1)
    )


def test_networks_have_the_sizes_of_tables_one_and_two():
    def weights(widths, taps):
        return sum(taps * a * b + b for a, b in zip(*widths, strict=True))

    model = digit_model(RECIPES["paper"].design)
    counts = [
        sum(p.numel() for p in network.parameters())
        for network in (*model.encoders, *model.decoders)
    ]
    assert counts == [
        weights([(784, 400, 400), (400, 20, 20)], 1),
        weights([(3, 32, 64, 128, 128), (32, 64, 128, 20, 20)], 16),
        weights([(20, 400), (400, 784)], 1),
        weights([(20, 128, 64, 32), (128, 64, 32, 3)], 16),
    ]


def test_a_careful_start_keeps_the_signal():
    decoder = networks.svhn_decoder(20)
    networks.kaiming_init(decoder)
    hidden = nn.Sequential(*list(decoder)[:-1])(torch.randn(64, 20))
    assert 0.3 < hidden.square().mean() < 2


def test_standardising_ignores_colour_casts_and_survives_flat_images():
    x, standardise = torch.rand(2, 3, 8, 8), networks.Standardise()
    cast = torch.tensor([0.1, -0.2, 0.3])[:, None, None]
    torch.testing.assert_close(standardise(x + cast), standardise(x))
    assert not standardise(torch.ones(1, 3, 8, 8)).any()


def test_jitter_moves_each_image_its_own_way():
    x = torch.rand(1, 3, 8, 8).expand(2, -1, -1, -1)
    torch.testing.assert_close(jitter(x, 0.0), x)
    assert not torch.allclose(*jitter(x))
    torch.testing.assert_close(jitter(x * 0 + 1), x * 0 + 1)  # no dark edge


@pytest.mark.parametrize("name", RECIPES)
def test_a_saved_model_comes_back_whole(name, tmp_path):
    design = RECIPES[name].design
    model, x = digit_model(design), torch.rand(2, 3, 32, 32)
    save_digit_model(tmp_path / "m", model, design)
    again = load_digit_model(tmp_path / "m")
    a, b = (m.decode(1, m.expert(1, x).mean) for m in (model, again))
    assert torch.equal(a, b)
