"""The Gaussian's mathematics, and the shipped face model as users call it."""

import json

import numpy as np
import pytest
import torch
from build_book import BOOK

import mvtut
from mvtut.data.faces import load_lfw, stand_in
from mvtut.errors import InputError
from mvtut.experiments.faces import held_out_faces, scores
from mvtut.faces.gaussian import RIDGE, Hole, PixelGaussian
from mvtut.masks import OCCLUSIONS, occlusion, psnr, training_mask


@pytest.fixture(scope="module")
def model():
    return mvtut.pretrained("faces")


@pytest.fixture(scope="module")
def faces():
    return held_out_faces(stand_in(), 4).numpy()


@pytest.mark.parametrize("missing", [1, 5, 12, 16])
def test_hole_against_the_covariances_formula(missing):
    images = torch.randint(256, (200, 4, 4)).cummax(1)[0].byte()
    gaussian = PixelGaussian.fit([images], [1.0])
    both = torch.cat([images, images.flip(2)]).flatten(1) / 255
    μ, Σ = both.mean(0), both.T.cov(correction=0) + RIDGE * torch.eye(16)
    m, x = torch.randperm(16) < missing, torch.rand(3, 16)
    expected = x.clone()
    expected[:, m] = (
        μ[m] + (x - μ)[:, ~m] @ Σ[~m][:, ~m].inverse() @ Σ[~m][:, m]
    )
    hole = Hole(gaussian, m)
    torch.testing.assert_close(hole.fill(x), expected, atol=1e-3, rtol=0)
    moved = gaussian.colour(
        gaussian.whiten(x) + hole.project(torch.randn(3, 16))
    )
    assert torch.equal((moved - x).abs().amax(0) > 1e-4, m)


def test_the_seven_occlusions_hide_what_they_should():
    counts = [int(occlusion(name).sum()) for name in OCCLUSIONS]
    assert counts[:6] == [432, 288, 1152, 1152, 1152, 196]
    assert counts[6] == pytest.approx(0.7 * 2304, rel=0.03)
    assert occlusion("right")[0, 47] and occlusion("bottom")[47, 0]
    rng = np.random.default_rng(0)
    assert all(0 < training_mask(rng).sum() < 2304 for _ in range(200))


@pytest.mark.parametrize("depth", [None, 0, 1, 5])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_known_pixels_return_and_hidden_ones_have_no_effect(
    model, faces, depth, dtype
):
    masks = np.stack(
        [occlusion("eyes"), occlusion("random")] + [occlusion("top")] * 2
    )
    masks[2], masks[3] = False, True
    x = faces.astype(dtype) * 0.999
    filled = model.inpaint(x, masks, depth=depth, rounds=1)
    assert filled.dtype == dtype and (filled[~masks] == x[~masks]).all()
    assert filled.min() >= 0 and filled.max() <= 1
    for junk in np.nan, np.inf, -7:
        spoilt = np.where(masks, junk, x).astype(dtype)
        again = model.inpaint(spoilt, masks, depth=depth, rounds=1)
        assert (again == filled).all()
    alone = model.inpaint(x[1:2], masks[1], depth=depth, rounds=1)
    np.testing.assert_allclose(alone[0], filled[1], atol=1e-4)


def test_samples_differ_only_in_the_hole(model, faces):
    hole = occlusion("mouth").numpy()
    guesses = model.imagine(np.where(hole, np.nan, faces), count=3, rounds=2)
    assert (guesses.samples[..., ~hole] == faces[:, ~hole]).all()
    assert not guesses.uncertainty[:, ~hole].any()
    assert 0.02 < guesses.samples[..., hole].std(0).mean() < 0.2
    assert 0.02 < guesses.uncertainty[:, hole].mean() < 0.2


def test_features_samples_and_a_saved_copy(model, faces, tmp_path):
    widths = [model.transform(faces, n).shape[1] for n in range(1, 6)]
    assert widths[1:] == list(model.design.layers) and widths[-1] == 128
    assert model.transform(faces, 5).std(0).mean() > 0.02
    mirrored = model.describe(faces[:, :, ::-1]).astype(float)
    assert np.abs(mirrored - model.describe(faces)).mean() < 0.01
    assert np.isfinite(model.describe(np.ones((1, 48, 48)))).all()
    assert model.inpaint(faces[:0], "eyes").shape == (0, 48, 48)
    model.save(tmp_path / "copy")
    assert (mvtut.load(tmp_path / "copy").sample(2) == model.sample(2)).all()


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda m, x: m.inpaint(255 * x, "eyes"), "Divide bytes by 255"),
        (
            lambda m, x: m.inpaint(x * np.nan, "eyes"),
            r"images\[0, 0, 0\] is nan",
        ),
        (lambda m, x: m.inpaint(x[0], "eyes"), r"image\[None\]"),
        (lambda m, x: m.inpaint(x[:, :40], "eyes"), r"\(n, 48, 48\)"),
        (lambda m, x: m.inpaint(x, np.ones((4, 4))), "mask has shape"),
        (lambda m, x: m.inpaint(x, x[0]), "only True"),
        (lambda m, x: m.inpaint(x, "ears"), "eyes, mouth"),
        (lambda m, x: m.inpaint(x, "eyes", depth=6), "1 to 5"),
        (lambda m, x: mvtut.pretrained("cats"), "faces, images"),
    ],
)
def test_bad_input_is_named(model, faces, call, message):
    with pytest.raises(InputError, match=message):
        call(model, faces)


def test_fill_in_beats_the_mean_face_on_the_stand_in(model):
    x, mask = held_out_faces(stand_in()), occlusion("eyes")
    plain = psnr(model.gaussian.mean.view(48, 48).expand_as(x), x, mask).mean()
    assert psnr(model.inpaint(x, mask), x, mask).mean() > plain + 2


def test_the_shipped_weights_give_the_recorded_psnr(model):
    run, lfw = (
        json.loads((BOOK / "results/faces.json").read_text()),
        load_lfw(),
    )
    if lfw.name != run["data"]["lfw"]["name"]:
        pytest.skip("needs the recorded run's copy of LFW")
    table = run["metrics"]["inpainting"]["depth"]
    live = scores(model.inpaint, held_out_faces(lfw, table["faces"]), ["eyes"])
    assert live["eyes"] == pytest.approx(
        table["psnr"]["refined"]["eyes"], abs=0.01
    )
