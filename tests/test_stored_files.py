"""Files that a release wrote still open, and give the answers that it gave.

Never write those in stored/ again: add new ones for a new format. The large
models' weights repeat a short pattern, so that they compress very well.
"""

import json
import lzma
import os
import shutil
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import mvtut
from mvtut import checkpoint
from mvtut.energy import Learning, fit, gated_energy
from mvtut.errors import InputError
from mvtut.experiments.mismatch import load_reader
from mvtut.experiments.patches import load_patch_model
from mvtut.experiments.speech import load_recogniser
from mvtut.multiview.recipes import load_digit_model
from mvtut.muon import minimise

STORED = Path(__file__).parent / "stored"


def wave(*shape):
    return torch.arange(np.prod(shape)).mul(0.7).sin().view(shape) / 3 + 0.5


def patch_model(path):
    model, whitening = load_patch_model(path)
    return model.free_energy(whitening(wave(2, 4)))


def field_run(path, watch=None):
    """Stored after five of six steps, with chains and fast weights."""
    model, how = (
        gated_energy("mcrbm", 3, 4, 2, "learnt"),
        Learning(batch_size=4),
    )
    x = (wave(8, 3) * 64).round() / 16  # the same bits on every machine
    learner = fit(model, x, 6, how, path=path, watch=watch, save_every=0)
    parts = model.log_precision, learner.fast[0], learner.chains[0]
    return torch.cat([*parts, learner.trace[:, 0]])


def network_run(path, watch=lambda *_: None):
    """The same with Muon, whose one row needs no rounded product."""
    model = nn.Linear(3, 1)

    def batch(step):
        watch(step, None)
        return torch.randn(4, 3)

    options = {"path": path, "save_every": 0}
    minimise(model, batch, lambda x: model(x).square().mean(), 6, 1, **options)
    return model.weight


DIGITS = [wave(2, 1, 28, 28), wave(2, 3, 32, 32)]
ANSWERS = {
    "GatedMRF": lambda p: mvtut.load(p).score_samples([[0.5, -1]]),
    "MultiViewVAE": lambda p: mvtut.load(p).mismatch_proba(
        [[[0, 1]], [[0.3, 1]]]
    ),
    "FaceModel": lambda p: np.append(
        mvtut.load(p).inpaint(wave(1, 48, 48), "nose")[0, 20, 20:24],
        mvtut.load(p).transform(wave(1, 48, 48), layer=2),
    ),
    "ImageModel": lambda p: np.append(
        mvtut.load(p).inpaint(wave(1, 48, 48), "nose")[0, 20, 20:24],
        mvtut.load(p).energy(wave(1, 16, 16)),
    ),
    "digit-model": lambda p: (
        load_digit_model(p).log_joint(DIGITS, wave(2, 20))
        + load_digit_model(p).experts(DIGITS).mean.sum()
    ),
    "digit-reader": lambda p: load_reader(p).vae.experts(DIGITS).mean[0, 0],
    "patch-model": patch_model,
    "recogniser": lambda p: load_recogniser(p).acoustics(wave(3, 40).numpy())[
        1, :6
    ],
    "pictures": lambda p: checkpoint.load(p, "pictures")[0]["samples"],
    "training-field": field_run,
    "training-network": network_run,
}


def unpacked(kind, folder):
    (sample,) = STORED.glob(f"format1-{kind}.safetensors*")
    with (lzma.open if sample.suffix == ".xz" else open)(sample, "rb") as file:
        (folder / kind).write_bytes(file.read())
    return folder / kind


def answer(kind, path):
    return torch.as_tensor(ANSWERS[kind](path)).flatten().tolist()


@pytest.mark.parametrize("kind", ANSWERS)
def test_format_1(kind, tmp_path):
    expected = json.loads((STORED / "format1.json").read_text())[kind]
    given = answer(kind, unpacked(kind, tmp_path))
    assert given == pytest.approx(expected, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("name", ["digit", "patch", "face", "image", "speech"])
def test_a_released_runs_folder_still_counts_as_the_same_run(name):
    stored = json.loads((STORED / "format1-runs.json").read_text())[name]
    module = import_module(f"mvtut.experiments.{name}_settings")
    now = {scale: asdict(module.settings_for(scale)) for scale in stored}
    assert json.loads(json.dumps(now)) == stored


@pytest.mark.parametrize(
    "kind, field, value",
    [
        ("GatedMRF", "filters", 10**10),
        ("FaceModel", "layers", [10**6] * 3),
        ("FaceModel", "layers", [1] * 10**6),
        ("ImageModel", "width", 10**5),
        ("digit-model", "latent_size", 10**7),
        ("patch-model", "inputs", 10**9),
        ("recogniser", "gates", 10**9),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_small_file_cannot_ask_for_a_huge_model(
    kind, field, value, tmp_path
):
    path = unpacked(kind, tmp_path)
    tensors, info = checkpoint.load(path, checkpoint.kind_of(path))
    info["design"][field] = value
    checkpoint.save(path, checkpoint.kind_of(path), tensors, info)
    with pytest.raises(InputError, match="far larger than the weights"):
        answer(kind, path)


@pytest.mark.parametrize("kind", [k for k in ANSWERS if k != "pictures"])
def test_a_file_with_a_part_missing_or_of_another_type(kind, tmp_path):
    path = unpacked(kind, tmp_path)
    stored = checkpoint.kind_of(path)
    tensors, info = checkpoint.load(path, stored)
    for content in (
        ({}, info),
        (tensors, dict.fromkeys(info, 3)),
        (tensors, []),
    ):
        checkpoint.save(path, stored, *content)
        with pytest.raises(InputError, match=kind):
            answer(kind, path)


def test_any_changed_byte_is_noticed_or_harmless(tmp_path):
    path = tmp_path / "model"
    mvtut.load(unpacked("GatedMRF", tmp_path)).save(path)
    content, expected = path.read_bytes(), answer("GatedMRF", path)
    refused = 0
    for place in np.random.default_rng(0).integers(3000, size=300):
        for index in place, -place - 1:  # in the header, and in the weights
            spoilt = bytearray(content)
            spoilt[index] ^= 1
            path.write_bytes(spoilt)
            try:
                assert answer("GatedMRF", path) == expected
            except InputError:
                refused += 1
    assert refused > 590


def test_a_file_past_the_limit_is_not_read(tmp_path, monkeypatch):
    path = shutil.copy(STORED / "format1-GatedMRF.safetensors", tmp_path)
    monkeypatch.setattr(checkpoint, "MAX_BYTES", os.stat(path).st_size - 1)
    with pytest.raises(InputError, match="the limit for a model file"):
        mvtut.load(path)
