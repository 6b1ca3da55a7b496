"""Several processes, started by `torchrun`, that train one model together.

Each holds the whole model, and works on its share of every batch. Outside a
`team` block there is one process, and all of these functions do nothing.
"""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch import distributed as dist

from mvtut.devices import CPU, resolve_device
from mvtut.errors import InputError

_joined = False  # a process group of the user's own is not ours to use


class _Dismissed(Exception):
    pass


def rank() -> int:
    """0 for the leader, which alone reads and writes a run's files."""
    return dist.get_rank() if _joined else 0


def size() -> int:
    return dist.get_world_size() if _joined else 1


@contextmanager
def team(device: str | torch.device = "auto") -> Iterator[torch.device]:
    """Join the other processes, if any, and give this one's device."""
    global _joined
    device = resolve_device(device)
    launched = "TORCHELASTIC_RUN_ID" in os.environ
    if not launched or os.environ["WORLD_SIZE"] == "1":
        yield device
        return
    if device.type == "cuda":
        device = resolve_device(f"cuda:{os.environ['LOCAL_RANK']}")
        torch.cuda.set_device(device)
        dist.init_process_group("cpu:gloo,cuda:nccl")
    else:
        device = CPU  # no backend reaches MPS
        dist.init_process_group("gloo")
    _joined = True
    if rank():
        logging.getLogger("mvtut").setLevel(logging.ERROR)
    try:
        with suppress(_Dismissed):
            yield device
        _disband()
    finally:
        # After an error, closing the group would wait for the others for
        # ever. This process ends, and then torchrun ends them.
        _joined = False


def dismiss() -> None:
    """Training is over: all but the leader leave the `team` block here."""
    leading = rank() == 0
    _disband()
    if not leading:
        raise _Dismissed


def _disband() -> None:
    global _joined
    if _joined:
        _joined = False
        dist.destroy_process_group()


def portion(rows: Tensor) -> Tensor:
    """This process's rows of a batch."""
    if size() == 1:
        return rows
    if len(rows) < size():
        raise InputError(
            f"A batch of {len(rows)} cannot be split over {size()} processes."
        )
    return rows[rank() :: size()]


def gather(part: Tensor, rows: int) -> Tensor:
    """All `rows` again, from each process's `portion` of them."""
    if size() == 1:
        return part
    whole = part.new_zeros(rows, *part.shape[1:])
    portion(whole).copy_(part)
    dist.all_reduce(whole)  # unlike all_gather, it takes unequal shares
    return whole


def average(x: Tensor) -> Tensor:
    return x if size() == 1 else gather(x[None], size()).mean(0)


def from_leader(content: bytes) -> bytes:
    """The leader's bytes. PyTorch's own way would unpickle them."""
    if size() == 1:
        return content
    length = torch.tensor(len(content))
    dist.broadcast(length, 0)
    if not length:
        return b""
    buffer = bytearray(int(length) if rank() else content)
    dist.broadcast(torch.frombuffer(buffer, dtype=torch.uint8), 0)
    return bytes(buffer)


class _Objective(nn.Module):
    def __init__(
        self, loss: Callable[[Any], Tensor], parameters: Iterable[Tensor]
    ) -> None:
        super().__init__()
        self.weights, self.forward = nn.ParameterList(parameters), loss


def parallel(
    loss: Callable[[Any], Tensor], parameters: Iterable[Tensor]
) -> Callable[[Any], Tensor]:
    """`loss`, with gradients that are averaged over the processes.

    It may leave some parameters out, but the same ones at every step.
    """
    if size() == 1:
        return loss
    return nn.parallel.DistributedDataParallel(
        _Objective(loss, parameters), static_graph=True
    )
