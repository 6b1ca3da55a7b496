"""How much of the CPU's matrix-multiply peak a step uses."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from measure import seconds, time_steps
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from mvtut.devices import CPU, Precision, resolve_precision


def peak_gflops(dtype: torch.dtype) -> float:
    """The best of many square products, as such and as 1×1 convolutions.

    The two go to different libraries, and either can be twice as fast.
    """
    best = 0.0
    for n in 512, 1024:
        a = torch.randn(n, n).to(dtype)
        image = a.view(1, n, 1, n).permute(0, 3, 1, 2)
        convolve = partial(F.conv2d, image, a[..., None, None])
        for product in partial(torch.mm, a, a), convolve:
            fastest = min(seconds(product) for _ in range(12))
            best = max(best, 2 * n**3 / fastest / 1e9)
    return best


def time_and_share(
    step: Callable[[], object],
    uncompiled: Callable[[], object],
    precision: Precision,
) -> dict[str, Any]:
    """Only products and convolutions count as work."""
    timing, precision = time_steps(step), resolve_precision(precision, CPU)
    peak = peak_gflops(getattr(torch, precision))
    with FlopCounterMode(display=False) as counter:
        uncompiled()
    gflops = counter.get_total_flops() / timing["ms"] / 1e6
    return timing | {"precision": precision, "gflops": gflops, "peak": peak}
