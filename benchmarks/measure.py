"""One stopwatch for mvtut and its peers; it needs only torch."""

import json
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

HERE = Path(__file__).resolve().parent
Timings = dict[str, dict[str, Any]]
GB = 1e-9 if sys.platform == "darwin" else 1.024e-6  # in one unit of ru_maxrss
# A process inherits its parent's peak memory, so a small one starts each.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def peak_gb() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * GB


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def time_steps(step: Callable[[], object]) -> dict[str, Any]:
    """Warm up, then time `step` for two seconds and at least three times."""
    step()
    times: list[float] = []
    while len(times) < 3 or sum(times) < 2:
        times.append(seconds(step))
    return {
        "ms": 1e3 * statistics.median(times),
        "peak_gb": peak_gb(),
        "torch": str(torch.__version__),
    }


def launch(*command: Path | str) -> tuple[list[str], float]:
    """The lines that it printed, and its peak memory in GB."""
    launcher = sys.executable, "-S", "-c", LAUNCHER
    output = subprocess.check_output([*launcher, *command], text=True)
    *lines, peak = output.splitlines()
    return lines, int(peak) * GB


def call(python: Path | str, script: str, *arguments: object) -> Any:
    output = launch(python, HERE / f"{script}.py", json.dumps(arguments))[0][
        -1
    ]
    print(script, *arguments, output[:60], flush=True)
    return json.loads(output)
