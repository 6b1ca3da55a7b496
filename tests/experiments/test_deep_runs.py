"""The face, image and speech experiments, end to end at a tiny size."""

import json
from dataclasses import replace

import pytest

import mvtut
from mvtut.data import bsds500, synthetic_speech, timit
from mvtut.data.faces import stand_in
from mvtut.data.images import Split
from mvtut.display import faces as face_plots
from mvtut.display import images as image_plots
from mvtut.display import speech as speech_plots
from mvtut.errors import InputError
from mvtut.experiments import (
    face_settings,
    faces,
    image_settings,
    images,
    speech,
    speech_settings,
)


def stored(folder):
    return json.loads((folder / "results.json").read_text())


def test_faces(tmp_path, monkeypatch):
    for module in "faces", "expressions":
        monkeypatch.setattr(f"mvtut.experiments.{module}.OCCLUSIONS", ["eyes"])
    monkeypatch.setattr("mvtut.experiments.faces.UNSEEN", ["ring"])
    monkeypatch.setattr("mvtut.faces.fitting.FACES", 4)
    lfw = stand_in()

    def half_inverted(split):
        labels = split.labels % 2
        return Split(
            split.images.where(
                labels[:, None, None, None] == 0, 255 - split.images
            ),
            labels,
        )

    parts = {
        k: half_inverted(getattr(lfw, k))
        for k in ("train", "validation", "test")
    }
    settings = face_settings.settings_for(
        design=face_settings.Design(8, 4, 2, (8,), 4),
        steps=3,
        rbm_steps=3,
        refiner_steps=3,
        test_faces=4,
        labels=(60,),
    )
    outcome = faces.run(
        settings, 0, "cpu", tmp_path, (lfw, replace(lfw, **parts))
    )
    results = stored(tmp_path)
    eyes = results["metrics"]["inpainting"]["lfw"]["psnr"]
    assert eyes["gaussian"]["eyes"] > eyes["mean"]["eyes"] + 1
    assert results["metrics"]["recognition"]["clean"]["pixels"]["60"] > 0.8
    assert "stand-in" in face_plots.summary(results)
    assert len(face_plots.all_figures(results, faces.pictures(outcome))) == 5
    assert mvtut.load(tmp_path / "faces.safetensors").design.gates == 4


def test_images_resume_to_the_same_results(tmp_path):
    settings = image_settings.settings_for(
        design=image_settings.Design((0, 4), 4, 2, (4,), 4),
        steps=4,
        rbm_steps=2,
        refiner_steps=2,
        samples=1,
        test_images=1,
    )
    data = bsds500.stand_in()
    data = replace(data, train=data.train[:2])
    outcome = images.run(settings, 0, "cpu", tmp_path, data)
    metrics = stored(tmp_path)["metrics"]
    assert metrics["derivatives"]["gaussian"]["kurtosis"] == pytest.approx(
        3, abs=0.15
    )
    assert metrics["energy"]["shuffled"]["share"] == 1
    assert "stand-in" in image_plots.summary(outcome.results)
    assert image_plots.all_figures(outcome.results, outcome.pictures)
    assert (
        images.run(settings, 0, "cpu", tmp_path, data).results["metrics"]
        == metrics
    )


def test_speech(tmp_path):
    data = timit.split("stand-in", synthetic_speech.utterances(8, 2))
    settings = speech_settings.settings_for(
        design=speech_settings.Design(40, 32, 32, (32,)),
        stretches=(1.0,),
        pretraining_steps=5,
        steps=500,
    )
    outcome = speech.run(settings, 0, "cpu", tmp_path, data)
    per = stored(tmp_path)["metrics"]["per"]
    assert per.keys() == {"gmm_hmm", "deep", "random", "grbm"}
    assert per["gmm_hmm"] < 0.5 and per["deep"] < 0.6
    opened = speech.load_recogniser(tmp_path / "deep.safetensors")
    assert opened.error_rate(data.test) == per["deep"]
    assert "stand-in" in speech_plots.summary(outcome.results)
    with pytest.raises(InputError, match="real TIMIT"):
        speech.run(speech_settings.settings_for("paper"), data=data)
