"""Timings on a GPU, and then the CUDA tests, all within ten minutes.

    python -m benchmarks.gpu [DEVICE]

mvtut need not be installed, nor the real data: a step costs the same on
stand-ins. It writes gpu.json here, or in the folder that OUT names.
"""

import os
import signal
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
from mvtut.experiments.runs import read_json, write_json
from mvtut.multiview import fitting
from mvtut.multiview.recipes import digit_model

HERE = Path(__file__).resolve().parent
OUT = Path(os.environ.get("OUT", HERE)) / "gpu.json"
WARM_UP, TIMED = 10, 8.0  # steps, and then seconds
LIMIT, FOR_TIMINGS = 570, 240  # seconds in all, and of those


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


def timings(name: str) -> None:
    device = resolve_device(name)
    results: dict[str, Any] = {"hardware": describe_hardware(device)}
    os.environ["MVTUT_OFFLINE"] = "1"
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
            write_json(OUT, results)


def within(seconds: float, *arguments: str) -> str:
    """Run Python, and end it and its children if it takes longer."""
    process = subprocess.Popen(
        [sys.executable, *arguments], cwd=HERE.parent, start_new_session=True
    )
    try:
        return "failed" if process.wait(seconds) else "passed"
    except subprocess.TimeoutExpired:
        return "ran out of time"
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)


def main(name: str = "cuda") -> int:
    end = time.monotonic() + LIMIT
    write_json(OUT, {"hardware": describe_hardware(resolve_device(name))})
    os.environ["MVTUT_TEST_DEVICE"] = name
    code = f"from benchmarks.gpu import timings; timings({name!r})"
    outcomes = {"timings": within(FOR_TIMINGS, "-c", code)}
    tests = "-m", "pytest", "-v", "tests/test_cuda.py"
    outcomes["tests"] = within(end - time.monotonic(), *tests)
    write_json(OUT, read_json(OUT) | outcomes)
    print(outcomes)
    return int(set(outcomes.values()) != {"passed"})


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
