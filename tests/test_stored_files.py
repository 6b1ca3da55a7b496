"""Files that earlier code wrote still open, and give the answers it gave."""

from pathlib import Path

import pytest

import mvtut

STORED = Path(__file__).parent / "stored"


def test_a_gated_mrf_of_format_1():
    model = mvtut.load(STORED / "format1-GatedMRF.safetensors")
    assert model.score_samples([[0.5, -1]]) == pytest.approx(
        -2.77525, abs=1e-4
    )


def test_a_multi_view_vae_of_format_1():
    model = mvtut.load(STORED / "format1-MultiViewVAE.safetensors")
    p = model.mismatch_proba([[[0, 1]], [[0.3, 1]]])
    assert p == pytest.approx(0.98936, abs=1e-4)
