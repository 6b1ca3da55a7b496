"""Time the book in a copy: from nothing, and after editing one chapter."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from measure import HERE, seconds

SOURCES = "book", "scripts", "_config.yml", "_toc.yml"


def measure() -> dict[str, Any]:
    executed: list[dict[str, Any]] = []

    def build(copy: Path) -> None:
        command = sys.executable, copy / "scripts" / "build_book.py"
        output = subprocess.check_output(command, text=True)
        lines = re.findall(r"Executed (\S+) in (\d+) s, (\S+) GB", output)
        executed[:] = [
            {"name": name, "seconds": int(time), "peak_gb": float(memory)}
            for name, time, memory in sorted(lines)
        ]

    with TemporaryDirectory() as folder:
        copy = Path(folder)
        for name in SOURCES:
            source = HERE.parent / name
            (shutil.copytree if source.is_dir() else shutil.copy)(
                source, copy / name
            )
        whole = {"seconds": seconds(lambda: build(copy))}
        chapters = executed.copy()
        with (copy / "book" / "multiview" / "elbo.md").open("a") as chapter:
            chapter.write("\n```{code-cell} ipython3\nedited = True\n```\n")
        again = {"seconds": seconds(lambda: build(copy)), "executed": executed}
    return {"whole": whole, "chapters": chapters, "after_an_edit": again}
