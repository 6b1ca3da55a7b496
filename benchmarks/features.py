"""Time the shipped models and `MultiViewVAE`, and write features.json.

Each case gets a process of its own, so that peak memory is its own.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from measure import peak_gb
from skimage import data, restoration, transform

import mvtut
from mvtut.devices import CPU, describe_hardware
from mvtut.experiments.runs import write_json

CASES = [
    ("faces, one mask", 1_000),
    ("faces, one mask", 10_000),
    ("faces, a mask each", 1_000),
    ("faces, the slides' procedure", 300),
    ("megapixels, biharmonic", 0.25),
    ("megapixels", 0.25),
    ("megapixels", 12),
    ("rows of three views", 2_000),
    ("rows of three views", 1_000_000),
]


def prepare(name: str, size: Any) -> Callable[[], object]:
    rng = np.random.default_rng(0)
    if name.startswith("faces"):
        model = mvtut.pretrained("faces")
        some = transform.resize(data.lfw_subset()[:100], (100, 48, 48))
        faces = some.astype(np.float32)[np.arange(size) % 100]
        # Half of the pixels is the most work for the solver.
        mask = rng.random((size, 48, 48) if "each" in name else (48, 48)) < 0.5
        depth = 5 if "slides" in name else None
        return lambda: model.inpaint(faces, mask, depth=depth)
    if name.startswith("megapixels"):
        side = round(1000 * size**0.5)
        photo = np.tile(data.camera() / np.float32(255), (7, 7))[:side, :side]
        hole = rng.random(photo.shape, np.float32) < 0.7
        if "biharmonic" in name:
            return lambda: restoration.inpaint_biharmonic(photo, hole)
        model = mvtut.pretrained("images")
        return lambda: model.inpaint(photo[None], hole)
    z = rng.normal(size=(size, 8)).astype(np.float32)
    views = [
        np.tanh(z @ rng.normal(size=(8, d)).astype(np.float32) / 2)
        + rng.standard_normal((size, d), np.float32) / 2
        for d in (64, 32, 16)
    ]
    return lambda: mvtut.MultiViewVAE(random_state=0).fit(views)


def main() -> None:
    rows = []
    for case in CASES:
        command = [sys.executable, __file__, json.dumps(case)]
        rows.append(json.loads(subprocess.check_output(command)))
        print(rows[-1], flush=True)
    results = {"hardware": describe_hardware(CPU), "cases": rows}
    write_json(Path(__file__).with_suffix(".json"), results)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    else:
        name, size = json.loads(sys.argv[1])
        work, start = prepare(name, size), time.perf_counter()
        work()
        seconds = time.perf_counter() - start
        row = {"name": name, "size": size, "seconds": seconds}
        print(json.dumps(row | {"peak_gb": peak_gb()}))
