"""When `torch.compile` pays, and how it is called. Nothing needs it."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch

LONG = 10_000  # steps, which repay a minute or two of compiling


def chosen(wish: bool | None, device: torch.device, steps: int) -> bool:
    return worthwhile(device, steps) if wish is None else wish


def worthwhile(device: torch.device, steps: int) -> bool:
    """A GPU spends most of a small step waiting for Python's next kernel."""
    return device.type == "cuda" and steps >= LONG and has_compiler(device)


@cache
def has_compiler(device: torch.device) -> bool:
    from torch._dynamo.exc import TorchDynamoException

    try:
        fused(lambda x: x.exp() + 1, device)(torch.ones(2, device=device))
    except TorchDynamoException:
        return False
    return True


def fused(
    function: Callable[..., Any], device: torch.device
) -> Callable[..., Any]:
    """On CUDA it is replayed as a graph, which reuses its outputs' memory."""
    mode = "reduce-overhead" if device.type == "cuda" else None
    compiled = torch.compile(function, mode=mode, dynamic=False)
    # These models are too small to gain by a graph for each gradient bucket.
    return torch._dynamo.config.patch(optimize_ddp=False)(compiled)
