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


def peak_gb() -> float:
    """Of this process, or of the largest that it has started and seen end."""
    whose = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    peak = max(resource.getrusage(who).ru_maxrss for who in whose)
    return peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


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


def call(python: Path | str, script: str, *arguments: object) -> Any:
    """A process for each contestant, so that its peak memory is its own."""
    command = [python, HERE / f"{script}.py", json.dumps(arguments)]
    output = subprocess.check_output(command, text=True).splitlines()[-1]
    print(script, *arguments, output[:60], flush=True)
    return json.loads(output)
