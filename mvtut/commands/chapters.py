"""`mvtut chapters`: a copy of the book to run and to change."""

import re
from pathlib import Path
from typing import Annotated

import typer

from mvtut.files import write_atomically
from mvtut.shipped import has_code, pages


def chapters(
    folder: Annotated[Path, typer.Argument(help="Where to put them.")] = Path(
        "mvtut-chapters"
    ),
) -> None:
    """Copy the chapters into a folder, as notebooks. Nothing is replaced."""
    written = 0
    for name, page in pages().items():
        copy = folder / f"{name}{'.ipynb' if has_code(page) else '.md'}"
        if not copy.exists():
            write_atomically(copy, for_jupyter(page).encode())
            written += 1
    kept = len(pages()) - written
    print(
        f"Wrote {written} pages to {folder}"
        + f", and left {kept} that were already there" * bool(kept)
        + ".\nOpen its index.ipynb in JupyterLab: `pip install jupyterlab`, "
        "then `jupyter lab`."
    )


def for_jupyter(page: Path) -> str:
    """With links that lead to the other copies."""
    import jupytext

    def relink(link: re.Match[str]) -> str:
        runs = has_code(page.parent / f"{link[1]}.md")
        return f"]({link[1]}.ipynb" if runs else link[0]

    text = re.sub(r"\]\(([\w./-]+)\.md", relink, page.read_text("utf-8"))
    if not has_code(page):
        return text
    notebook = jupytext.reads(text, "md:myst")
    del notebook.metadata["jupytext"]
    return jupytext.writes(notebook, "ipynb")
