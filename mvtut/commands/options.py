"""Options that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from mvtut.errors import InputError

SeedOption = Annotated[int, typer.Option(help="Fixes all random choices.")]
DeviceOption = Annotated[
    str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")
]


def require_apart(out: Path, inputs: Iterable[Path | str | None]) -> None:
    """Refuse, before any work, an output that would replace an input."""
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give a file's name.")
    for path in filter(None, inputs):
        if out.exists() and Path(path).exists() and out.samefile(path):
            raise InputError(f"{out} is an input too. Write somewhere else.")
