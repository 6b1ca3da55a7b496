import errno

import pytest
import safetensors.torch
import torch

from mvtut import checkpoint
from mvtut.errors import InputError


@pytest.fixture
def path(tmp_path):
    checkpoint.save(tmp_path / "f", "model", {"a": torch.ones(99)}, {"n": 1})
    return tmp_path / "f"


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        checkpoint.save(path, "model", {"a": torch.zeros(1)}, {"n": 2})
    tensors, info = checkpoint.load(path, "model")
    assert tensors["a"].sum() == 99 and info == {"n": 1}
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    "spoil, message",
    [
        (lambda p: p.write_bytes(p.read_bytes()[:-9]), "damaged"),
        (lambda p: p.write_bytes(b""), "damaged"),
        (lambda p: torch.save({"a": 1}, p), "not a safetensors file"),
        (lambda p: safetensors.torch.save_file({}, p), "not written by mvtut"),
        (lambda p: checkpoint.save(p, "training", {}, {}), "not a model file"),
    ],
)
def test_other_files_are_refused(path, spoil, message):
    spoil(path)
    with pytest.raises(InputError, match=message):
        checkpoint.load(path, "model")


def test_a_newer_format_asks_for_an_upgrade(path, monkeypatch):
    monkeypatch.setattr(checkpoint, "FORMAT", checkpoint.FORMAT - 1)
    with pytest.raises(InputError, match="Upgrade"):
        checkpoint.load(path, "model")
