"""What all experiments share: a run's folder, and its results.json."""

import json
import logging
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from mvtut import __version__, checkpoint, processes
from mvtut.devices import describe_hardware, resolve_device
from mvtut.errors import InputError, require_choice, require_count
from mvtut.files import write_atomically

OUTPUTS = "results.json", "*.png", "*.safetensors"


@dataclass
class Run:
    """One experiment under way: first its training, then its evaluation."""

    device: torch.device
    out: Path | None = None
    results: dict[str, Any] = field(default_factory=dict)  # as in results.json
    seconds: float = 0.0  # of training, over all resumptions

    def loop(self, name: object) -> dict[str, Any]:
        """The options of `train` for the part of this name."""
        path = checkpoint_path(self.out, str(name))
        return {"path": path, "progress": str(name)}

    def announce(
        self, trial: Callable[["Run", int], object], steps: int
    ) -> None:
        """At the paper's scale, time `trial(run, n)` for an estimate."""
        if self.results["settings"]["scale"] != "paper":
            return
        for n in 2, 10:  # the first pays for starting the device
            trial(brief := Run(self.device), n)
        logging.getLogger("mvtut").warning(
            "Training takes roughly %s on this %s%s. The same command "
            "resumes.",
            timedelta(seconds=round(brief.seconds / n * steps)),
            self.device.type.upper(),
            ", or less if compiled" * (self.device.type == "cuda"),
        )

    def store(self, model: Any, name: str) -> Any:
        """The model as its file gives it back, which is rounded."""
        model.notes = dict(self.results)
        if not self.out:
            return model
        model.save(path := self.out / f"{name}.safetensors")
        return type(model).load(path)

    @contextmanager
    def evaluating(self) -> Iterator[dict[str, Any]]:
        """Gives `metrics` to fill in. Of several processes, one gets here."""
        processes.dismiss()
        start, metrics = time.perf_counter(), dict[str, Any]()
        yield metrics
        self.seconds += time.perf_counter() - start
        self.results |= conclude(self.device, self.seconds, metrics)
        if self.out:
            write_json(self.out / "results.json", self.results)


@contextmanager
def start(
    data: Mapping[str, Any],
    settings: Any,
    seed: int,
    device: str | torch.device,
    out: str | Path | None,
) -> Iterator[Run]:
    """With `out`, the run is written there, and goes on from what is there."""
    folder = None if out is None else Path(out)
    run = Run(resolve_device(device), folder, identify(data, settings, seed))
    leaders = processes.from_leader(json.dumps(run.results).encode())
    checkpoint.require_same_settings(
        "The first process", json.loads(leaders), run.results
    )
    with claim(None if processes.rank() else folder, run.results):
        yield run


def check_settings(settings: Any) -> None:
    """The fields that every experiment's `Settings` has."""
    require_count("Steps are", settings.steps)
    require_choice("split", settings.held_out, ("test", "validation"))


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


def checkpoint_path(folder: Path | None, name: str) -> Path | None:
    return folder / "checkpoints" / f"{name}.safetensors" if folder else None


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    text = json.dumps(content, indent=1, allow_nan=False) + "\n"
    # A row of numbers on one line keeps matrices readable.
    text = re.sub(
        r"\[\n[-+.\de,\s]+\]", lambda row: json.dumps(json.loads(row[0])), text
    )
    write_atomically(path, text.encode())


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error


def lock(folder: Path) -> AbstractContextManager:
    """Keep other processes from writing to `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise InputError(
            f"Another run is writing to {folder}. Wait for it to end, or "
            "write somewhere else."
        ) from error


@contextmanager
def claim(folder: Path | None, identity: Mapping[str, Any]) -> Iterator[None]:
    """Hold `folder` for one run, which may be one that it already holds."""
    if folder is None:
        yield
        return
    with lock(folder):
        marker = folder / "run.json"
        if marker.exists():
            stored = read_json(marker)
            checkpoint.require_same_settings(folder, stored, identity)
        elif taken := [p for kind in OUTPUTS for p in folder.glob(kind)]:
            raise InputError(
                f"{folder} already holds {taken[0].name}, which is not this "
                "run's. Write somewhere else."
            )
        else:
            write_json(marker, identity)
        yield
