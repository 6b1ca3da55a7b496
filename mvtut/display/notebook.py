"""Outputs that look the same in JupyterLab and on the static site."""

import inspect
from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

from IPython.display import display
from matplotlib.figure import Figure

from mvtut.display.figures import png


def _html(markup: str, **metadata: Any) -> None:
    display({"text/html": markup}, raw=True, metadata=metadata)


def image_tag(content: bytes, alt: str, hidden: bool = False) -> str:
    source = f"data:image/png;base64,{b64encode(content).decode()}"
    style = "max-width:100%" + ";display:none" * hidden
    return f'<img src="{source}" alt="{escape(alt)}" style="{style}">'


def caption_tag(caption: str) -> str:
    return f'<p class="mvtut-caption"><small>{escape(caption)}</small></p>'


def show(figure: Figure | Path, alt: str, caption: str) -> None:
    """`alt` says what the figure shows, and `caption` what made it."""
    content = figure.read_bytes() if isinstance(figure, Path) else png(figure)
    _html(image_tag(content, alt) + caption_tag(caption))


def say(text: str) -> None:
    """A paragraph of Markdown, for prose that holds computed numbers."""
    display({"text/markdown": inspect.cleandoc(text)}, raw=True)


def source(*definitions: Any) -> None:
    """List functions or classes just as they stand in the library."""
    code = "\n\n".join(
        inspect.cleandoc("\n" + inspect.getsource(item))
        for item in definitions
    )
    display({"text/markdown": f"```python\n{code}\n```"}, raw=True)


def _table_tag(
    header: Sequence[str], rows: Iterable[Sequence[object]], caption: str
) -> str:
    def row(cells: Sequence[object], tag: str) -> str:
        texts = (f"{c:.3f}" if isinstance(c, float) else c for c in cells)
        markup = "".join(f"<{tag}>{escape(str(t))}</{tag}>" for t in texts)
        return markup.replace("± ", "±&nbsp;")  # a phone breaks before it

    body = "".join(f"<tr>{row(cells, 'td')}</tr>" for cells in rows)
    return (
        '<div class="mvtut-scroll" style="overflow-x:auto">'
        f'<table class="mvtut-table"><thead><tr>{row(header, "th")}</tr>'
        f"</thead><tbody>{body}</tbody></table></div>{caption_tag(caption)}"
    )


def table(
    header: Sequence[str], rows: Iterable[Sequence[object]], caption: str
) -> None:
    """Floats get three decimals; anything else is shown as text."""
    _html(_table_tag(header, rows, caption))


def record(**figures: Any) -> None:
    """Show a chapter's key figures, and hand them to the book's tests."""
    values = {name: float(value) for name, value in figures.items()}
    listed = _table_tag(
        ["Key figure", "Value"],
        [(name.replace("_", " "), f"{x:.4g}") for name, x in values.items()],
        "The book's tests hold these figures to their tolerances.",
    )
    title = "<summary>This chapter's key figures</summary>"
    _html(f"<hr><details>{title}{listed}</details>", mvtut=values)
