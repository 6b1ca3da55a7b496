import json
import math
import sys

import pytest
import torch

from mvtut import cli
from mvtut.experiments import patch_settings, patches
from mvtut.experiments.patch_settings import Size


def test_the_command_writes_results_figures_and_weights(
    data_folder, tmp_path, monkeypatch, capsys
):
    tiny = {
        "compared": Size(False, 6, 9, 4),
        "mapped": Size(True, 6, 9, 4),
        "patches": 400,
        "ais_steps": 2,
    }
    monkeypatch.setitem(patch_settings.SCALES, "quick", tiny)
    line = f"mvtut run patches --steps 2 --out {tmp_path}"
    monkeypatch.setattr(sys, "argv", line.split())
    with pytest.raises(SystemExit, match="0"):
        cli.main()
    assert "stand-in" in capsys.readouterr().out
    assert {p.stem for p in tmp_path.glob("*.png")} == {
        "filters",
        "map",
        "samples",
    }

    metrics = json.loads((tmp_path / "results.json").read_text())["metrics"]
    assert metrics["mcrbm"]["parameters"] == 6 * (9 + 4 + 2) + 9 + 4
    assert (
        0
        <= metrics["mixture"]["parameters"] - metrics["mcrbm"]["parameters"]
        < 28
    )

    settings = patch_settings.settings_for(steps=2)
    cut = patches.make_patches(
        patches.load_bsds500(), settings.compared, settings
    )
    unit = -(cut.test.square() + math.log(math.tau)).sum(1).mean().item() / 2
    assert metrics["gaussian"]["log_likelihood"] == pytest.approx(
        unit, abs=1e-3
    )
    model, whitening = patches.load_patch_model(tmp_path / "mcrbm.safetensors")
    torch.testing.assert_close(whitening.analysis, cut.whitening.analysis)
    assert model.features(cut.test).shape == (100, 13)
