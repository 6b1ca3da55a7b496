"""Where to compute, in what precision, and with which random numbers."""

import platform
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Literal, get_args

import torch
from torch import nn

from mvtut.errors import InputError, require_choice

CPU = torch.device("cpu")
Precision = Literal["auto", "float32", "bfloat16"]

# glibc keeps freed blocks up to the largest size that it has yet seen freed.
# Showing it a large one, never touched, saves a training step from faulting
# all of its activations in afresh: about a tenth of its time.
torch.empty(30 << 20, dtype=torch.uint8, device=CPU)


def resolve_device(name: str | torch.device = "auto") -> torch.device:
    """The device called `name`; "auto" prefers CUDA, then MPS."""
    present = [f"cuda:{i}" for i in range(torch.cuda.device_count())]
    present += ["mps:0"] * torch.backends.mps.is_available() + ["cpu"]
    wanted = present[0] if name == "auto" else str(name).lower()
    for candidate in (wanted, f"{wanted}:0"):
        if candidate in present:
            return torch.device(candidate)
    raise InputError(
        f"Device '{name}' is not available here. "
        f"Choose from: auto, {', '.join(present)}."
    )


def device_of(model: nn.Module) -> torch.device:
    return next(model.parameters()).device


def send(x: torch.Tensor, device: torch.device) -> torch.Tensor:
    """From the host, without waiting for CUDA to finish what it was given."""
    cuda = device.type == "cuda"
    return (x.pin_memory() if cuda else x).to(device, non_blocking=cuda)


def resolve_precision(precision: Precision, device: torch.device) -> Precision:
    """Resolve "auto" to bfloat16 only where the hardware computes in it.

    Emulated bfloat16 is several times slower than float32.
    """
    require_choice("precision", precision, get_args(Precision))
    if precision != "auto":
        return precision
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        cpu = torch.cpu.get_capabilities()
        native = device.type == "cpu" and bool(cpu.get("avx512_bf16"))
    return "bfloat16" if native else "float32"


def precision_for(data: Iterable[torch.Tensor]) -> Precision:
    """bfloat16 keeps eight bits: enough for bytes, but not for 301 ± 0.2."""
    return "auto" if all(x.dtype == torch.uint8 for x in data) else "float32"


def autocast(
    device: torch.device, precision: Precision = "auto", cache: bool = True
) -> torch.autocast:
    """Run matrix products in `precision`. Weights stay as they are."""
    enabled = resolve_precision(precision, device) == "bfloat16"
    return torch.autocast(device.type, torch.bfloat16, enabled, cache)


def widen(x: torch.Tensor) -> torch.Tensor:
    """At least float32: bfloat16 would round a log-density by whole nats."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _generators(device: torch.device) -> dict[str, torch.Generator]:
    generators = {"cpu": torch.default_generator}
    if device.type == "cuda":
        torch.cuda.init()
        generators["cuda"] = torch.cuda.default_generators[device.index]
    elif device.type == "mps":
        generators["mps"] = torch.mps._get_default_mps_generator()
    return generators


def random_state(device: torch.device) -> dict[str, torch.Tensor]:
    return {name: g.get_state() for name, g in _generators(device).items()}


def set_random_state(
    state: dict[str, torch.Tensor], device: torch.device
) -> None:
    for name, generator in _generators(device).items():
        if name in state:  # a run may resume on another kind of device
            generator.set_state(state[name])


def set_seed(seed: int, device: torch.device) -> None:
    for generator in _generators(device).values():
        generator.manual_seed(seed)


@contextmanager
def seeded(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Seed a block, and give the caller's random stream back afterwards."""
    before = random_state(device)
    set_seed(seed, device)
    try:
        yield
    finally:
        set_random_state(before, device)


def describe_hardware(device: torch.device) -> dict[str, str | int]:
    """What a reader needs to know to compare a time with their own."""
    hardware: dict[str, str | int] = {
        "device": device.type,
        "cpu": torch.cpu.get_capabilities().get("cpu_name", ""),
        "architecture": platform.machine(),
        "threads": torch.get_num_threads(),
        "precision": resolve_precision("auto", device),
        "torch": str(torch.__version__),
    }
    if device.type == "cuda":
        hardware["gpu"] = torch.cuda.get_device_name(device)
    return hardware
