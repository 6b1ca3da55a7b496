import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from mvtut.data import mnist, svhn
from mvtut.errors import InputError
from mvtut.experiments import digits, runs
from mvtut.experiments.digit_settings import settings_for
from mvtut.multiview.recipes import load_digit_model

TINY = settings_for(
    steps=2,
    judge_steps=2,
    likelihood_size=4,
    train_per_class=30,
    test_per_class=20,
    methods=("robust",),
)


def test_a_run_writes_what_it_returns_and_repeats_itself(
    small_digits, tmp_path
):
    outcome = digits.run(TINY, 3, "cpu", tmp_path / "a")
    stored = json.loads((tmp_path / "a" / "results.json").read_text())
    assert stored == json.loads(json.dumps(outcome.results))
    assert stored["seed"] == 3 and stored["data"]["svhn"]["test"] == 50
    robust = stored["metrics"]["robust"]
    counts = np.array(robust["confusion"])
    assert robust["unaffected"] == (counts[4, 4] + counts[6, 6]) / 40
    assert robust["average"] == counts.trace() / 200
    assert robust["confusion"] == robust["probes"]["corrupted"]["confusion"]

    saved = load_digit_model(tmp_path / "a" / "robust.safetensors")
    torch.testing.assert_close(
        saved.state_dict(), outcome.models["robust"].state_dict()
    )
    again = digits.run(TINY, 3, "cpu").results
    assert again["metrics"] == outcome.results["metrics"]


def test_a_folder_in_use_or_of_another_run_is_refused(tmp_path):
    with (
        runs.claim(tmp_path, {"seed": 0}),
        pytest.raises(InputError, match="Another run"),
        runs.claim(tmp_path, {"seed": 0}),
    ):
        pass
    with (
        pytest.raises(InputError, match="seed was 0, is now 1"),
        runs.claim(tmp_path, {"seed": 1}),
    ):
        pass
    (tmp_path / "run.json").rename(tmp_path / "results.json")
    with (
        pytest.raises(InputError, match="already holds"),
        runs.claim(tmp_path, {"seed": 0}),
    ):
        pass


def test_the_paper_scale_estimates_its_time(small_digits, caplog):
    quick = replace(TINY, scale="paper", judge_steps=0)
    digits.run(quick, device="cpu")
    assert "Training takes roughly 0:00:" in caplog.text


def test_the_paper_scale_refuses_stand_ins(data_folder):
    with pytest.raises(InputError, match="real MNIST"):
        digits.run(settings_for("paper"))


def test_the_robust_objective_leads_on_stand_in_data():
    data = mnist.stand_in(), svhn.stand_in()
    metrics = digits.run(
        settings_for(judge_steps=0), data=data, best=False
    ).results
    cm1, cm2, robust = (m["average"] for m in metrics["metrics"].values())
    assert robust > cm1 + 0.05 and robust > cm2 + 0.005
