"""A Sphinx extension, for what _config.yml cannot say."""

from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

from mvtut.commands.chapters import for_jupyter
from mvtut.shipped import has_code


def offer(app: Sphinx, name: str, _: str, context: dict, tree: Any) -> None:
    """Each chapter as a notebook: the theme would want a server for that."""
    if tree is not None and has_code(page := Path(app.env.doc2path(name))):
        context["ipynb_source"] = f"{name}.ipynb"
        copy = Path(app.outdir, "_sources", context["ipynb_source"])
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(for_jupyter(page), "utf-8")


def skip(_: Sphinx, __: str, ___: str, member: Any, *rest: Any) -> bool | None:
    """The API's signatures already list their classes' fields."""
    return None if callable(member) or isinstance(member, property) else True


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", offer, priority=400)  # before the theme
    app.connect("autodoc-skip-member", skip)
