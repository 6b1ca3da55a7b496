"""Timings on a GPU, and then the CUDA tests, all within ten minutes.

    python -m benchmarks.gpu [DEVICE]

It needs no installation, and no real data: a step costs the same on stand-ins.
It writes gpu.json here, or in the folder that OUT names.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from mvtut import compiling
from mvtut.devices import describe_hardware, resolve_device
from mvtut.energy import fit, gated_energy
from mvtut.experiments import digits
from mvtut.experiments.digit_settings import settings_for
from mvtut.experiments.runs import write_json
from mvtut.multiview import fitting
from mvtut.multiview.recipes import digit_model

HERE = Path(__file__).resolve().parent
LIMIT, WARM_UP, TIMED = 570, 10, 10.0  # seconds in all, steps, and seconds


def per_step(train: Callable[..., object], device: torch.device) -> dict:
    """Through the real loop, with its batches, updates and checks."""
    marks = [time.perf_counter()]
    facts: dict[str, float] = {}

    def stop(done: int) -> bool:
        if done == WARM_UP:
            torch.get_device_module(device).synchronize()
            marks.append(time.perf_counter())
        if done <= WARM_UP or time.perf_counter() - marks[1] < TIMED:
            return False
        torch.get_device_module(device).synchronize()
        facts["ms"] = 1e3 * (time.perf_counter() - marks[1]) / (done - WARM_UP)
        return True

    train(stop=stop, progress=None)
    return facts | {"start_up_seconds": marks[1] - marks[0]}


def main(name: str = "cuda") -> int:
    device, start = resolve_device(name), time.perf_counter()
    out = Path(os.environ.get("OUT", HERE)) / "gpu.json"
    results: dict[str, Any] = {"hardware": describe_hardware(device)}
    paper = settings_for("paper")
    pairs, _ = digits.make_pairs(digits.load_digits(), paper)

    def multiview(**loop: Any) -> None:
        model = digit_model(paper.design).to(device)
        fitting.fit(
            model, pairs, "robust", paper.steps, paper.optimisation, **loop
        )

    def field(**loop: Any) -> None:
        model = gated_energy("mcrbm-normalised", 384, 1024, 512).to(device)
        fit(model, torch.randn(50_000, 384), 200_000, **loop)

    for compiled in (False, True)[: 1 + compiling.has_compiler(device)]:
        for label, train in ("multiview", multiview), ("fpcd", field):
            timing = per_step(partial(train, compiled=compiled), device)
            if train is multiview:
                timing["minutes_for_a_method"] = (
                    timing["ms"] * paper.steps / 6e4
                )
            results[label + ", compiled" * compiled] = timing
            print(label, "compiled" * compiled, timing, flush=True)
            write_json(out, results)

    tests = HERE.parent / "tests" / "test_cuda.py"
    status = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", tests],
        env=os.environ | {"MVTUT_TEST_DEVICE": name},
        timeout=LIMIT - (time.perf_counter() - start),
    ).returncode
    write_json(out, results | {"tests_passed": status == 0})
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
