"""A run's folder: who may write to it, and its results.json."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mvtut import checkpoint
from mvtut.errors import InputError


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    text = json.dumps(content, indent=1, allow_nan=False) + "\n"
    # A row of numbers on one line keeps matrices readable.
    text = re.sub(
        r"\[\n[-+.\de,\s]+\]", lambda row: json.dumps(json.loads(row[0])), text
    )
    checkpoint.write_atomically(path, text.encode())


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error


@contextmanager
def claim(folder: Path | None, identity: Mapping[str, Any]) -> Iterator[None]:
    """Hold `folder` for one run, which may be one that it already holds."""
    if folder is None:
        yield
        return
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"Another run is writing to {folder}.") from error
    with lock:
        marker = folder / "run.json"
        if marker.exists():
            stored = read_json(marker)
            checkpoint.require_same_settings(folder, stored, identity)
        elif (folder / "results.json").exists():
            raise InputError(
                f"{folder} already holds a results.json that is not this "
                "run's. Write somewhere else."
            )
        else:
            write_json(marker, identity)
        yield
