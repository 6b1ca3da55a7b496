import gzip
import os
import struct
import sys

import numpy as np
import pytest
import torch
from scipy.io import savemat

from mvtut import cli

os.environ["MVTUT_OFFLINE"] = "1"  # tests never download a data set


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture
def data_folder(tmp_path, monkeypatch):
    """An empty MVTUT_DATA, and an empty cache behind it."""
    folder = tmp_path / "data"
    monkeypatch.setenv("MVTUT_DATA", str(folder))
    monkeypatch.setattr(
        "mvtut.data.sources.user_cache_path", lambda *_, **__: tmp_path / "c"
    )
    return folder


@pytest.fixture
def small_digits(data_folder):
    """Tiny files in the publishers' formats. Pixel (0, 1) is 20 × class."""
    rng = np.random.default_rng(0)
    (data_folder / "mnist").mkdir(parents=True)
    (data_folder / "svhn").mkdir()
    for idx, mat, n in ("train", "train", 200), ("t10k", "test", 50):
        labels = (np.arange(n) % 10).astype(np.uint8)
        grey = rng.integers(256, size=(n, 28, 28), dtype=np.uint8)
        colour = rng.integers(256, size=(32, 32, 3, n), dtype=np.uint8)
        grey[:, 0, 1] = colour[0, 1, 2] = 20 * labels
        for name, array in ("images-idx3", grey), ("labels-idx1", labels):
            shape = struct.pack(f">{array.ndim}I", *array.shape)
            content = bytes([0, 0, 8, array.ndim]) + shape + array.tobytes()
            path = data_folder / "mnist" / f"{idx}-{name}-ubyte.gz"
            path.write_bytes(gzip.compress(content))
        y = np.where(labels == 0, 10, labels)[:, None]
        path = data_folder / "svhn" / f"{mat}_32x32.mat"
        savemat(path, {"X": colour, "y": y})
    return data_folder


@pytest.fixture
def mvtut(small_digits, tmp_path, monkeypatch, capsys):
    """Runs the command in a scratch folder; gives its status and output."""
    monkeypatch.chdir(tmp_path)

    def call(line):
        monkeypatch.setattr(sys, "argv", ["mvtut", *line.split()])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, capsys.readouterr().out

    return call
