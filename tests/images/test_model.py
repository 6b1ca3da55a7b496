"""The image model's mathematics, and its shipped weights."""

import json

import numpy as np
import pytest
import torch
from build_book import BOOK

import mvtut
from mvtut.data.bsds500 import load_bsds500, stand_in
from mvtut.errors import InputError
from mvtut.experiments import image_scores
from mvtut.images import restoring, rivals
from mvtut.images.damage import scattered
from mvtut.images.spectrum import Spectrum
from mvtut.masks import psnr


@pytest.fixture(scope="module")
def model():
    return mvtut.pretrained("images")


@pytest.fixture(scope="module")
def photograph():
    return image_scores.grey(stand_in().test)[0]


def test_the_spectrum_of_its_own_samples_is_recovered():
    truth = Spectrum(torch.logspace(0, -1, 40), 0.3)
    images = truth.colour(torch.randn(30, 96, 96))
    fitted = Spectrum.fit(list(images))
    assert (fitted.amplitudes / truth.amplitudes - 1)[15:-1].abs().max() < 0.1
    assert fitted.whiten(images).std() == pytest.approx(1, abs=0.03)


def test_gaussian_fill_against_the_dense_covariance():
    spectrum = Spectrum(torch.logspace(0, -1, 40), 0.3)
    root = spectrum.colour(torch.eye(36).view(36, 6, 6)).flatten(1) - 0.3
    Σ, x, m = root @ root, torch.rand(36), torch.rand(36) < 0.4
    expected = 0.3 + Σ[m][:, ~m] @ Σ[~m][:, ~m].inverse() @ (x[~m] - 0.3)
    ours = restoring.gaussian_fill(spectrum, x.view(1, 6, 6), m.view(1, 6, 6))
    torch.testing.assert_close(ours.flatten()[m], expected, atol=1e-3, rtol=0)


def test_rivals_statistics():
    rng = np.random.default_rng(0)
    noise = rng.normal(0, 0.05, (20, 64, 64))
    statistics = rivals.derivative_statistics(
        rivals.wavelet_samples(noise, 5, rng)
    )
    assert statistics["kurtosis"] == pytest.approx(3, abs=0.1)
    assert statistics["deviation"] == pytest.approx(0.05 * 2**0.5, rel=0.03)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (7, 5), (45, 250)])
@pytest.mark.parametrize("depth", [None, 1])
def test_any_size_keeps_known_pixels_and_ignores_hidden_ones(
    model, shape, depth
):
    rng = np.random.default_rng(0)
    x, mask = rng.random((2, *shape)), rng.random((2, *shape)) < 0.5
    filled = model.inpaint(x, mask, depth=depth)
    assert (filled[~mask] == x[~mask]).all() and np.isfinite(filled).all()
    assert (
        model.inpaint(np.where(mask, np.nan, x), depth=depth) == filled
    ).all()


def test_windows_leave_no_seam(model, photograph, monkeypatch):
    x = photograph[None, 100:228, 200:328]
    mask = scattered((128, 128), np.random.default_rng(0))
    whole = model.inpaint(x, mask)
    monkeypatch.setattr(restoring, "CORE", 32)
    assert np.abs(model.inpaint(x, mask) - whole).max() < 0.03


def test_it_beats_biharmonic_inpainting(model, photograph):
    x = photograph[None, 100:228, 200:328]
    mask = scattered((128, 128), np.random.default_rng(0))[None]
    theirs = psnr(image_scores.biharmonic(x, mask), x, mask)
    assert psnr(model.inpaint(x, mask), x, mask) > theirs + 1


def test_a_wide_hole_is_filled_from_its_rim(model):
    ramp = np.linspace(0.1, 0.9, 300) * np.ones((1, 300, 1))
    mask = np.zeros((300, 300), bool)
    mask[100:200, 100:200] = True
    assert np.abs(model.inpaint(ramp, mask) - ramp).max() < 0.12


def test_energy_samples_and_a_saved_copy(model, photograph, tmp_path):
    x = photograph[None, :67, :90]
    assert model.energy(x) < model.energy(image_scores.spoilt(x)["noisy"])
    model.save(tmp_path / "copy")
    drawn = mvtut.load(tmp_path / "copy").sample(1, (20, 30))
    assert (
        drawn.shape == (1, 20, 30)
        and (drawn == model.sample(1, (20, 30))).all()
    )
    assert drawn.min() >= 0 and drawn.max() <= 1 and drawn.std() > 0.01
    assert model.energy(drawn[:, ::-1]).shape == (1,)
    with pytest.raises(InputError, match="looks like colour"):
        model.inpaint(np.zeros((20, 20, 3)))
    with pytest.raises(InputError, match="at least 8"):
        model.energy(x[:, :4])


def test_the_shipped_weights_give_the_recorded_psnr(model):
    run, data = (
        json.loads((BOOK / "results/images.json").read_text()),
        load_bsds500(),
    )
    if data.name != run["data"]["bsds500"]["name"]:
        pytest.skip("needs BSDS500")
    x = image_scores.centres(image_scores.grey(data.test), 192)
    rng = np.random.default_rng(0)
    masks = torch.stack([scattered((192, 192), rng) for _ in x])
    recorded = run["metrics"]["inpainting"]["refined"]["scattered"]
    live = psnr(model.inpaint(x, masks), x, masks).mean()
    assert live == pytest.approx(recorded, abs=0.01)
