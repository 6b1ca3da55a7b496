"""Tensors and their description in one versioned safetensors file.

The description is JSON under the file's "mvtut" metadata key, so opening a
file never unpickles anything.
"""

import json
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from mvtut.errors import InputError

FORMAT = 1


def write_atomically(path: Path, content: bytes) -> None:
    """After a crash, `path` holds either its old content or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def save(
    path: str | Path,
    kind: str,
    tensors: Mapping[str, Tensor],
    info: Mapping[str, Any],
) -> None:
    """Write `tensors` and the JSON-serialisable `info` as a file of `kind`."""
    header = json.dumps({"format": FORMAT, "kind": kind, "info": info})
    # Copies, because safetensors refuses tensors that share memory.
    copies = {
        name: tensor.detach().cpu().contiguous().clone()
        for name, tensor in tensors.items()
    }
    content = safetensors.torch.save(copies, {"mvtut": header})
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
        names = file.keys()
        return {n: file.get_tensor(n).clone() for n in names}, header["info"]


def kind_of(path: str | Path) -> str:
    with _opened(path) as (_, header):
        return str(header["kind"])


@contextmanager
def _opened(path: str | Path) -> Iterator[tuple[Any, dict[str, Any]]]:
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder, not a model file.")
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
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"{path} was not written by mvtut.") from error


@contextmanager
def restoring(path: str | Path) -> Iterator[None]:
    """Around building a model from a file whose content may not fit it."""
    try:
        yield
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} does not fit the model: {error}") from error


def fingerprint(tensors: Iterable[Tensor]) -> int:
    """A checksum for a run's settings, so that it resumes on the same data."""
    checksum = 0
    for tensor in tensors:
        checksum = zlib.crc32(
            tensor.numpy(force=True).ravel("K").data, checksum
        )
    return checksum


def require_same_settings(
    path: Path, stored: Mapping[str, Any], wanted: Mapping[str, Any]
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
