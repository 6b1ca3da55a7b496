"""Time each of the cases once, in a new process, for features.json."""

import os
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from tempfile import TemporaryDirectory
from typing import Any, cast

import cases
from measure import launch, peak_gb


def timed(name: str, size: Any, peer: bool) -> dict[str, float]:
    warnings.simplefilter("ignore", FutureWarning)  # the peers' own
    every = cases.PYTHON | cases.COMMANDS
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        work = (cases.PEERS[name][1] if peer else every[name][0])(size)
        start, result = time.perf_counter(), work()
        seconds = time.perf_counter() - start
        apart = getattr(work, "func", None) is launch
        peak = cast(tuple, result)[1] if apart else peak_gb()
        return {"seconds": seconds, "peak_gb": peak}


def measure() -> dict[str, Any]:
    context = get_context("forkserver")
    context.set_forkserver_preload(["cases"])

    def apart(*case: Any) -> dict[str, Any]:
        with ProcessPoolExecutor(1, context) as pool:
            return pool.submit(timed, *case).result()

    results: dict[str, Any] = {"python": [], "commands": []}
    for rows, table in zip(
        results.values(), (cases.PYTHON, cases.COMMANDS), strict=True
    ):
        for name, (_, sizes, unit) in table.items():
            for size in sizes:
                row = {"name": name, "size": size, "unit": unit}
                row |= apart(name, size, False)
                if name in cases.PEERS and size in sizes[:2]:
                    peer = {"name": cases.PEERS[name][0]}
                    row["peer"] = peer | apart(name, size, True)
                print(row, flush=True)
                rows.append(row)
    return results
