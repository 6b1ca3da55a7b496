"""Tensors and their description in one versioned safetensors file.

The description is JSON under the file's "mvtut" metadata key, so opening a
file never unpickles anything.
"""

import json
import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from mvtut.errors import InputError
from mvtut.files import write_atomically

FORMAT = 1
MAX_BYTES = 16 << 30

Model = TypeVar("Model", bound=nn.Module)


def save(
    path: str | Path,
    kind: str,
    tensors: Mapping[str, Tensor],
    info: Mapping[str, Any],
) -> None:
    """Write `tensors` and the JSON-serialisable `info` as a file of `kind`."""
    # Copies, because safetensors refuses tensors that share memory.
    copies = {
        name: tensor.detach().cpu().contiguous().clone()
        for name, tensor in tensors.items()
    }
    header = json.dumps({"format": FORMAT, "kind": kind, "info": info})
    metadata = {"mvtut": header, "crc32": _checksum(header, copies)}
    content = safetensors.torch.save(copies, metadata)
    _require_size(path, len(content))
    write_atomically(Path(path), content)


def load(
    path: str | Path, kind: str
) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and info of a file that `save` wrote with this `kind`."""
    with _opened(path) as (file, header):
        if header["kind"] != kind:
            raise InputError(
                f"{path} is a {header['kind']} file, not a {kind} file."
            )
        names, metadata = file.keys(), file.metadata()
        tensors = {name: file.get_tensor(name).clone() for name in names}
        stored = metadata.get("crc32")  # optional in this format
        if stored and stored != _checksum(metadata["mvtut"], tensors):
            raise InputError(f"{path} is damaged: its checksum is wrong.")
        return tensors, header["info"]


def _require_size(path: str | Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path} comes to {size / 2**30:,.0f} GiB, and the limit for a "
            f"model file is {MAX_BYTES >> 30} GiB."
        )


def _checksum(header: str, tensors: Mapping[str, Tensor]) -> str:
    names = sorted(tensors)
    raw = (tensors[name].flatten().view(torch.uint8) for name in names)
    return f"{fingerprint(raw, zlib.crc32(header.encode())):08x}"


def kind_of(path: str | Path) -> str:
    with _opened(path) as (_, header):
        return str(header["kind"])


@contextmanager
def _opened(path: str | Path) -> Iterator[tuple[Any, dict[str, Any]]]:
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder, not a model file.")
    _require_size(path, Path(path).stat().st_size)
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["mvtut"])
            if header["format"] > FORMAT:
                raise InputError(
                    f"{path} has format {header['format']}, and this mvtut "
                    f"reads up to {FORMAT}. Upgrade mvtut to open it."
                )
            yield file, header
    except safetensors.SafetensorError as error:
        raise InputError(
            f"{path} is damaged, or is not a safetensors file ({error})."
        ) from error
    except (
        KeyError,
        TypeError,
        RecursionError,
        json.JSONDecodeError,
    ) as error:
        raise InputError(f"{path} was not written by mvtut.") from error


class _Allowance(TorchFunctionMode):
    """Stops a small file's description from asking for a huge model."""

    FACTORIES = torch.empty, torch.zeros, torch.ones, torch.randn, torch.full

    def __init__(self, path: str | Path) -> None:
        super().__init__()
        self.path, self.left = path, 2**26 + 8 * Path(path).stat().st_size

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if args and func in (*self.FACTORIES, torch.arange, torch.eye):
            shape = args[0] if isinstance(args[0], tuple | list) else args
            count = math.prod(n for n in shape if isinstance(n, int))
            square = func is torch.eye and len(args) == 1
            self.left -= max(10_000, count * count if square else count)
            if self.left < 0:
                raise InputError(
                    f"{self.path} describes a model far larger than the "
                    "weights that it holds."
                )
        return func(*args, **(kwargs or {}))


@contextmanager
def restoring(path: str | Path) -> Iterator[None]:
    """Around building a model from a file whose content may not fit it."""
    try:
        with _Allowance(path):
            yield
    except InputError:
        raise
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"{path} does not fit the model: {error}") from error


def rebuild(
    path: str | Path, kind: str, build: Callable[[dict[str, Any]], Model]
) -> Model:
    """`build(info)`, with the file's weights, on the CPU."""
    weights, info = load(path, kind)
    with restoring(path):
        model = build(info)
        model.load_state_dict(weights)
    return model.eval()


def fingerprint(tensors: Iterable[Tensor], checksum: int = 0) -> int:
    """A checksum of their bytes, so that a run resumes on the same data."""
    for tensor in tensors:
        checksum = zlib.crc32(
            tensor.numpy(force=True).ravel("K").data, checksum
        )
    return checksum


def require_same_settings(
    path: object, stored: Mapping[str, Any], wanted: Mapping[str, Any]
) -> None:
    """Refuse to continue, and so to overwrite, a different run."""
    changes = _changes(stored, json.loads(json.dumps(wanted)))
    if changes:
        raise InputError(
            f"{path} belongs to a run with other settings "
            f"({'; '.join(changes[:4])}). Use those, or write somewhere else."
        )


def _changes(old: Any, new: Any, name: str = "") -> list[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            change
            for key in old | new
            for change in _changes(old.get(key), new.get(key), f"{name}.{key}")
        ]
    return [] if old == new else [f"{name[1:]} was {old}, is now {new}"]
