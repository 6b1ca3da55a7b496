"""Execute the chapters that are out of date, then build the site.

The tests call `execute` too, so a chapter runs once for both.
"""

import hashlib
import re
import subprocess
import sys
import time
from functools import cache
from importlib.metadata import version
from pathlib import Path

import jupytext
import nbformat
import papermill
from jupyter_cache import get_cache
from jupyter_cache.base import CacheBundleIn
from nbformat import NotebookNode
from traitlets.config import Config

from mvtut.data import sources

ROOT = Path(__file__).resolve().parents[1]
BOOK, BUILD = ROOT / "book", ROOT / "_build"
SITE = BUILD / "html"

CHAPTERS = {
    path.relative_to(BOOK).with_suffix("").as_posix(): path
    for path in sorted(BOOK.rglob("*.md"))
    if ".ipynb_checkpoints" not in path.parts
    and "```{code-cell}" in path.read_text("utf-8")
}

# Run last: a later cell may have changed something that a slider draws from.
MOVE_SLIDERS = """
from ipywidgets.widgets import SelectionSlider, widget
for control in list(widget._instances.values()):
    if isinstance(control, SelectionSlider):
        control.index = int(not control.index)
"""


@cache
def surroundings() -> str:
    """A digest of all that a chapter's output depends on but its own code."""
    digest = hashlib.sha256(version("torch").encode())
    patterns = (
        "mvtut/**/*.py",
        "mvtut/weights/*.safetensors",
        "book/results/*",
        "benchmarks/*.json",
    )
    for path in sorted(p for pattern in patterns for p in ROOT.glob(pattern)):
        digest.update(path.read_bytes())
    for source in sources.SOURCES.values():
        for path in sources.on_disk(source).values():
            stat = path.stat()
            digest.update(f"{path} {stat.st_size} {stat.st_mtime}".encode())
    return digest.hexdigest()


def solutions(notebook: NotebookNode) -> list[str]:
    """The code that is folded away under the exercises."""
    prose = "\n".join(
        cell.source for cell in notebook.cells if cell.cell_type == "markdown"
    )
    return [
        code
        for folded in re.findall(r"<details>(.*?)</details>", prose, re.S)
        for code in re.findall(r"```python\n(.*?)```", folded, re.S)
    ]


def execute(name: str) -> NotebookNode:
    """A chapter's code cells and solutions, with their outputs."""
    path = CHAPTERS[name]
    chapter = jupytext.read(path)
    cells = [cell for cell in chapter.cells if cell.cell_type == "code"]
    code = [*(c.source for c in cells), *solutions(chapter), MOVE_SLIDERS]
    stamp = hashlib.sha256(repr((code, surroundings())).encode()).hexdigest()

    stored = BUILD / "executed" / f"{name}.ipynb"
    done = nbformat.read(stored, 4) if stored.exists() else None
    if done is None or done.metadata.get("stamp") != stamp:
        start = time.perf_counter()
        print(f"Executing {name} ...", end=" ", flush=True)
        done = papermill.execute_notebook(
            nbformat.v4.new_notebook(
                cells=[nbformat.v4.new_code_cell(source) for source in code],
                metadata={"kernelspec": chapter.metadata.kernelspec},
            ),
            None,
            cwd=path.parent,
            progress_bar=False,
            # Shutting down interrupts the kernel, which would log an error.
            extra_arguments=["--log-level=CRITICAL"],
            config=Config(KernelManager={"transport_encryption": "auto"}),
        )
        print(f"{time.perf_counter() - start:.0f} s")
        done.metadata.pop("widgets", None)
        done.metadata.stamp = stamp
        for cell in done.cells:
            cell.outputs = [o for o in cell.outputs if not _is_progress(o)]
        stored.parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(done, stored)

    # The site's cache is keyed on the cells as written, which papermill's
    # are not. The solutions' cells come last, and stay out of it.
    for cell, run in zip(cells, done.cells, strict=False):
        cell.outputs, cell.execution_count = run.outputs, run.execution_count
    chapter.metadata.language_info = done.metadata.language_info
    get_cache(BUILD / ".jupyter_cache").cache_notebook_bundle(
        CacheBundleIn(chapter, str(path)), check_validity=False, overwrite=True
    )
    return done


def _is_progress(output: NotebookNode) -> bool:
    """A widget with no static form: only a running kernel can show it."""
    data = output.get("data", {})
    widget = "application/vnd.jupyter.widget-view+json" in data
    return widget and "text/html" not in data


def build() -> Path:
    """Build the site, with warnings as errors, and give its first page."""
    for name in CHAPTERS:
        execute(name)
    command = Path(sys.executable).with_name("jupyter-book")
    options = "--all", "--warningiserror", "--keep-going", "-qq"
    subprocess.run([command, "build", ROOT, *options], check=True)
    return SITE / "index.html"


if __name__ == "__main__":
    print(f"The book is at {build().as_uri()}")
