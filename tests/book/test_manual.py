"""The Python in the README and on the reference pages runs as written."""

import re

import pytest
from build_book import BOOK, ROOT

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
