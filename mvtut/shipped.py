"""Where the book's chapters and recorded results are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel has them inside the package, and a clone beside it.
_HOME = _PACKAGE if (_PACKAGE / "book").is_dir() else _PACKAGE.parent

BOOK, BENCHMARKS = _HOME / "book", _HOME / "benchmarks"


def pages(book: Path = BOOK) -> dict[str, Path]:
    """Each page, under a name such as "energy/hmc"."""
    return {
        path.relative_to(book).with_suffix("").as_posix(): path
        for path in sorted(book.rglob("*.md"))
        if ".ipynb_checkpoints" not in path.parts
    }


def has_code(page: Path) -> bool:
    return "```{code-cell}" in page.read_text("utf-8")
