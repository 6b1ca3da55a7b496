"""One stopwatch for mvtut and its peers; it needs only torch."""

import resource
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch


def peak_gb() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def time_steps(
    step: Callable[[], object], seconds: float = 2.0
) -> dict[str, Any]:
    """Warm up, then time `step` for `seconds` and at least five times."""
    for _ in range(2):
        step()
    times: list[float] = []
    while len(times) < 5 or sum(times) < seconds:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return {
        "ms": 1e3 * statistics.median(times),
        "peak_gb": peak_gb(),
        "torch": str(torch.__version__),
    }
