"""Two processes under torchrun, on the loopback interface."""

import json
import os
import subprocess
import sys

import pytest
import tiny
import together
import torch
from safetensors.torch import load_file

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs 'lo'")


def torchrun(task, folder):
    options = "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"
    launcher = sys.executable, "-m", "torch.distributed.run", *options
    return subprocess.check_output(
        [*launcher, together.__file__, task, folder],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        text=True,
        timeout=600,
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    torchrun("library", folder := tmp_path_factory.mktemp("team"))
    return folder


@pytest.fixture
def leader(folder):
    return load_file(folder / "0.safetensors")


def test_the_multiview_gradient_is_that_of_one_process(leader):
    alone = together.multiview_gradient()
    torch.testing.assert_close(leader["multiview"], alone, atol=1e-4, rtol=0)


def test_the_energy_gradient_is_that_of_all_rows_and_all_chains(leader):
    (model, x), chains = together.field(), leader["chains"]
    loss = model.free_energy(x).mean() - model.free_energy(chains).mean()
    slopes = torch.autograd.grad(loss, model.parameters())
    alone = torch.cat([slope.flatten() for slope in slopes])
    torch.testing.assert_close(leader["energy"], alone, atol=1e-5, rtol=0)
    # With one stream of noise, the processes' chains would move in pairs.
    assert chains.shape == (16, 4)
    halves = torch.stack([chains[::2].flatten(), chains[1::2].flatten()])
    assert halves.corrcoef()[0, 1] < 0.5


def test_resuming_needs_only_the_leaders_disk(leader):
    assert leader["first step"] == 7
    assert torch.equal(leader["resumed"], leader["whole"])


def test_one_process_takes_up_the_checkpoint_of_two(leader, folder):
    learner = together.learn(12, 15, path=folder / "0" / "run")
    state = torch.cat([x.flatten() for x in learner.state_dict().values()])
    assert torch.equal(state, leader["whole"])


def test_all_experiments_train_in_step_and_only_one_writes(leader, folder):
    other = load_file(folder / "1.safetensors")
    torch.testing.assert_close(leader, other, atol=0, rtol=0)
    for name in tiny.SETTINGS:
        assert len(leader[name]) > 8 and tiny.stored(folder / "0" / name)
    assert not (folder / "1").exists()


@pytest.mark.parametrize("name", ["digits", "patches"])
def test_compiled_steps_train_alike(leader, name):
    torch.testing.assert_close(
        leader[f"compiled {name}"], leader[name], atol=2e-3, rtol=2e-3
    )


def test_the_command_reports_once(tmp_path):
    assert torchrun("command", tmp_path).count("Results, figures and") == 1
    results = json.loads((tmp_path / "0" / "results.json").read_text())
    assert "mcrbm" in results["metrics"] and not (tmp_path / "1").exists()
