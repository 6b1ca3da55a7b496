"""What the README and the reference pages say can be done as written."""

import pkgutil
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from build_book import BOOK, CHAPTERS, ROOT
from hatchling.builders.wheel import WheelBuilder

from mvtut.shipped import pages

PAGES = [ROOT / "README.md", *sorted((BOOK / "reference").glob("*.md"))]
EXAMPLES = {
    f"{page.stem}-{index}": code
    for page in PAGES
    for index, code in enumerate(
        re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)
    )
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example_runs(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLES[name], {})
    assert "nan" not in capsys.readouterr().out


@pytest.mark.parametrize("page", ["sources", "architecture"])
def test_each_function_that_a_map_names_exists(page):
    text = (BOOK / "reference" / f"{page}.md").read_text("utf-8")
    names = re.findall(r"`((?:\w+\.)+\w+)`", text)
    names = [
        n for n in names if not n.endswith((".py", ".toml", ".yml", ".md"))
    ]
    assert len(names) > 10
    for name in names:
        pkgutil.resolve_name(f"mvtut.{name.removeprefix('mvtut.')}")


def test_the_copied_chapters_link_to_each_other_and_keep_edits(mvtut):
    assert mvtut("chapters copy")[0] == 0
    notebooks = sorted(Path("copy").rglob("*.ipynb"))
    assert len(notebooks) == len(CHAPTERS)
    for path in notebooks:
        notebook = nbformat.read(path, 4)
        nbformat.validate(notebook)
        text = "".join(cell.source for cell in notebook.cells)
        for link in re.findall(r"\]\(([\w./-]+\.(?:md|ipynb))", text):
            assert (path.parent / link).is_file()
    notebooks[0].write_text("mine")
    notebooks[1].unlink()
    assert "Wrote 1 " in mvtut("chapters copy")[1]
    assert notebooks[0].read_text() == "mine" and notebooks[1].exists()


def test_a_wheel_holds_the_book_and_runs_outside_the_clone(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path))
    shutil.unpack_archive(wheel, tmp_path, "zip")
    code = (
        "import mvtut, mvtut.shipped as s, mvtut.display.results as r\n"
        "mvtut.pretrained('images'), r.recorded('speech.json')\n"
        "assert (s.BENCHMARKS / 'latest.json').exists()\n"
        "print(s.BOOK, len(s.pages()))"
    )
    said = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
    count = len(pages(BOOK))
    assert said.decode().strip() == f"{tmp_path / 'mvtut' / 'book'} {count}"
