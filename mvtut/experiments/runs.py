"""What all experiments share: a run's folder, and its results.json."""

import json
import logging
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from mvtut import __version__, checkpoint
from mvtut.devices import describe_hardware
from mvtut.errors import InputError


def identify(data: Mapping[str, Any], settings: Any, seed: int) -> dict:
    """The part of results.json that says which run this is."""
    if not 0 <= seed < 2**32:
        raise InputError(f"The seed must be from 0 to 2³² - 1, not {seed}.")
    for name, dataset in data.items():
        if settings.scale == "paper" and dataset.stand_in:
            raise InputError(
                f"The paper scale needs the real {name.upper()}, not a "
                f"stand-in. `mvtut data {name}` downloads it."
            )
    return {
        "data": {name: dataset.describe() for name, dataset in data.items()},
        "settings": asdict(settings),
        "seed": seed,
    }


def conclude(
    device: torch.device, seconds: float, metrics: Mapping[str, Any]
) -> dict[str, Any]:
    """The rest of results.json."""
    return {
        "version": __version__,
        "hardware": describe_hardware(device),
        "seconds": seconds,
        "metrics": metrics,
    }


def announce_duration(
    trial: Callable[[int], float], steps: int, device: torch.device
) -> None:
    """Estimate a long run from `trial(n)`, the seconds that n steps take."""
    trial(2)  # pays for starting the device
    logging.getLogger("mvtut").warning(
        "All %s steps take about %s on this %s. The same command resumes.",
        f"{steps:,}",
        timedelta(seconds=round(trial(10) / 10 * steps)),
        device.type.upper(),
    )


def checkpoint_path(folder: Path | None, name: str) -> Path | None:
    return folder / "checkpoints" / f"{name}.safetensors" if folder else None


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
