"""Kills, Ctrl-C and full disks lose nothing, and say what happened."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import killing
import pytest
import tiny
import torch

from mvtut.errors import WriteError

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")


def assert_same_run(folder, other):
    weights = tiny.stored(folder)
    assert any("random/cpu" in tensors for tensors in weights.values())
    torch.testing.assert_close(weights, tiny.stored(other), atol=0, rtol=0)
    a, b = (
        json.loads((f / "results.json").read_text()) for f in (folder, other)
    )
    assert a["metrics"] == b["metrics"]
    assert not list(folder.rglob("*.partial"))


@pytest.mark.parametrize("name", tiny.SETTINGS)
def test_twenty_kills_end_in_the_unbroken_runs_state(name, tmp_path):
    command = sys.executable, killing.__file__, name, tmp_path
    kills = subprocess.check_output(command, text=True).splitlines()
    assert len(kills) == 20 and any("half-written" in k for k in kills)
    assert_same_run(tmp_path / "killed", tmp_path / "whole")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")
@pytest.mark.parametrize(
    "victim", ["checkpoints/map.safetensors", "results.json"]
)
def test_a_full_disk_is_named_and_the_run_goes_on_later(victim, tmp_path):
    path = tmp_path / "full" / victim
    path.parent.mkdir(parents=True)
    path.with_name(f".{path.name}.partial").symlink_to("/dev/full")
    with pytest.raises(WriteError, match=f"{victim}: No space left"):
        tiny.run("patches", out=tmp_path / "full")
    assert "checkpoints/mpot.safetensors" in tiny.stored(tmp_path / "full")
    for folder in "full", "whole":
        tiny.run("patches", out=tmp_path / folder)
    assert_same_run(tmp_path / "full", tmp_path / "whole")


def test_a_second_run_ctrl_c_and_other_settings(mvtut, tmp_path):
    line, out = "run patches --steps 60 --out run", tmp_path / "run"
    first = subprocess.Popen(
        [sys.executable, "-m", "mvtut", *line.split()],
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background jobs are born ignoring it.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while first.poll() is None and not list(out.glob("*/*.safetensors")):
        time.sleep(0.05)
    first.send_signal(signal.SIGSTOP)
    refusal = mvtut(line)[0]
    first.send_signal(signal.SIGINT)
    first.send_signal(signal.SIGCONT)
    errors = first.communicate()[1]
    assert "Another run is writing to run" in refusal
    assert first.returncode == 130 and "Traceback" not in errors
    assert errors.splitlines()[-1].startswith("Interrupted.")

    before = tiny.stored(out)
    assert "seed was 0, is now 1" in mvtut(f"{line} --seed 1")[0]
    torch.testing.assert_close(tiny.stored(out), before, atol=0, rtol=0)


def test_a_folder_of_the_users_own_pictures_is_left_alone(mvtut, tmp_path):
    (tmp_path / "samples.png").write_text("mine")
    assert "already holds samples.png" in mvtut("run patches --out .")[0]
    assert (tmp_path / "samples.png").read_text() == "mine"
