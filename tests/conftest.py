import gzip
import os
import struct
import sys

import numpy as np
import pytest
import torch
from scipy.io import savemat
from threadpoolctl import threadpool_limits

from mvtut import cli

os.environ["MVTUT_OFFLINE"] = "1"  # tests never download a data set

if workers := os.environ.get("PYTEST_XDIST_WORKER_COUNT"):
    threads = max(1, os.cpu_count() // int(workers))
    os.environ["OMP_NUM_THREADS"] = str(threads)  # for kernels and commands
    threadpool_limits(threads)
    torch.set_num_threads(threads)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    return min(4, os.cpu_count())  # each may need 2 GB


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """A file's tests share its fixtures, and so one worker."""
    from xdist.scheduler import LoadFileScheduling

    class Scheduling(LoadFileScheduling):
        def _split_scope(self, nodeid):
            slow = "test_key_figures" in nodeid or "twenty_kills" in nodeid
            return nodeid if slow else super()._split_scope(nodeid)

    config.option.loadscopereorder = False
    return Scheduling(config, log)


def pytest_collection_modifyitems(items):
    """The site needs the chapters, and short tests fill the end best."""
    first = "test_chapters.py", "test_faults.py", "test_browser.py"
    ranks = {name: rank for rank, name in enumerate(first)}
    items.sort(key=lambda item: ranks.get(item.path.name, len(first)))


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
