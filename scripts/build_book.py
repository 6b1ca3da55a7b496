"""Execute the chapters that are out of date, then build the site.

The tests call `execute` too, so a chapter runs once for both.
"""

import hashlib
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import jupytext
import nbformat
import papermill
from filelock import FileLock
from jupyter_cache import get_cache
from jupyter_cache.base import CacheBundleIn
from nbformat import NotebookNode
from traitlets.config import Config

from mvtut import shipped
from mvtut.data import sources

ROOT = Path(__file__).resolve().parents[1]
BOOK, BUILD = ROOT / "book", ROOT / "_build"
SITE = BUILD / "html"

PAGES = shipped.pages(BOOK)
CHAPTERS = {name: p for name, p in PAGES.items() if shipped.has_code(p)}
WORKERS = min(4, os.cpu_count() or 1)  # small models gain little from threads

# Run last: a later cell may have changed something that a slider draws from.
# It also tells the kernel's peak memory.
MOVE_SLIDERS = """
import os, sys
from ipywidgets.widgets import SelectionSlider, widget
for control in list(widget._instances.values()):
    if isinstance(control, SelectionSlider):
        control.index = int(not control.index)
if os.name == "posix":
    import resource
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{peak / (1e9 if sys.platform == 'darwin' else 1e9 / 1024):.2f}")
"""


@cache
def surroundings() -> str:
    """A digest of the library and the data, on which all chapters depend."""
    digest = hashlib.sha256(version("torch").encode())
    library = Path(shipped.__file__).parent
    for pattern in "**/*.py", "weights/*.safetensors":
        for path in sorted(library.glob(pattern)):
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


def stamp(code: list[str]) -> str:
    """Changes with the code, its surroundings, or a result that it names."""
    digest = hashlib.sha256(repr((code, surroundings())).encode())
    results = shipped.BOOK / "results", shipped.BENCHMARKS
    for path in sorted(p for folder in results for p in folder.glob("*.*")):
        if any(path.name in cell for cell in code):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def execute(name: str) -> NotebookNode:
    """A chapter's code cells and solutions, with their outputs."""
    chapter = jupytext.read(CHAPTERS[name])
    cells = [c.source for c in chapter.cells if c.cell_type == "code"]
    code = [*cells, *solutions(chapter), MOVE_SLIDERS]
    stored = BUILD / "executed" / f"{name}.ipynb"
    stored.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{stored}.lock"):
        done = nbformat.read(stored, 4) if stored.exists() else None
        if done is None or done.metadata.get("stamp") != stamp(code):
            start = time.perf_counter()
            done = _run(code, chapter.metadata.kernelspec)
            done.metadata.stamp = stamp(code)
            nbformat.write(done, partial := stored.with_suffix(".partial"))
            partial.replace(stored)
            took = f"{time.perf_counter() - start:.0f} s"
            memory = "".join(
                f", {o.text.strip()} GB"
                for o in done.cells[-1].outputs
                if o.get("name") == "stdout"
            )
            print(f"Executed {name} in {took}{memory}", flush=True)
    return done


def _run(code: list[str], kernel: NotebookNode) -> NotebookNode:
    """In an empty folder, as a reader who downloads the notebook would."""
    cells = [nbformat.v4.new_code_cell(source) for source in code]
    with TemporaryDirectory() as folder:
        done = papermill.execute_notebook(
            nbformat.v4.new_notebook(
                cells=cells, metadata={"kernelspec": kernel}
            ),
            None,
            cwd=folder,
            progress_bar=False,
            # Shutting down interrupts the kernel, which would log an error.
            extra_arguments=["--log-level=CRITICAL"],
            config=Config(KernelManager={"transport_encryption": "auto"}),
        )
    done.metadata.pop("widgets", None)
    for cell in done.cells:
        cell.outputs = [o for o in cell.outputs if not _is_progress(o)]
    return done


def _is_progress(output: NotebookNode) -> bool:
    """A widget with no static form: only a running kernel can show it."""
    data = output.get("data", {})
    widget = "application/vnd.jupyter.widget-view+json" in data
    return widget and "text/html" not in data


def _hand_to_site(name: str, done: NotebookNode) -> None:
    """Its cache is keyed on the cells as written, which papermill's are not.

    The solutions' cells come last, and stay out of it. So do the notices of
    stand-ins, which the captions name.
    """
    chapter = jupytext.read(CHAPTERS[name])
    cells = [cell for cell in chapter.cells if cell.cell_type == "code"]
    for cell, run in zip(cells, done.cells, strict=False):
        cell.execution_count = run.execution_count
        cell.outputs = [
            o
            for o in run.outputs
            if "using a stand-in" not in o.get("text", "")
        ]
    chapter.metadata.language_info = done.metadata.language_info
    bundle = CacheBundleIn(chapter, str(CHAPTERS[name]))
    get_cache(BUILD / ".jupyter_cache").cache_notebook_bundle(
        bundle, check_validity=False, overwrite=True
    )


def build(each: Callable[..., Iterable[NotebookNode]] = map) -> Path:
    """Build the site, with warnings as errors, and give its first page."""
    for name, done in zip(CHAPTERS, each(execute, CHAPTERS), strict=True):
        _hand_to_site(name, done)
    sphinx = (
        sys.executable,
        "-c",
        "from jupyter_book.cli.main import main; main()",
    )
    options = "--all", "--warningiserror", "--keep-going", "-q"
    # There, since _config.yml names the cache from the working folder.
    subprocess.run([*sphinx, "build", ROOT, *options], check=True, cwd=ROOT)
    return SITE / "index.html"


if __name__ == "__main__":
    threads = (os.cpu_count() or 1) // WORKERS
    os.environ.setdefault("OMP_NUM_THREADS", str(threads))
    with ProcessPoolExecutor(WORKERS, get_context("spawn")) as pool:
        print(f"The book is at {build(pool.map).as_uri()}")
