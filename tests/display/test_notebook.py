import pytest

from mvtut.display import notebook, sliders
from mvtut.display.figures import panels

HOSTILE = '"><b>bold</b>'


@pytest.fixture
def outputs(monkeypatch):
    bundles = []
    for module in notebook, sliders:
        monkeypatch.setattr(
            module, "display", lambda b, **_: bundles.append(b)
        )
    return bundles


def test_text_stays_text(outputs):
    figure, _ = panels()
    notebook.show(figure, HOSTILE, HOSTILE)
    notebook.table([HOSTILE], [[HOSTILE]], HOSTILE)
    sliders.slider(lambda _: figure, [HOSTILE], HOSTILE, HOSTILE, HOSTILE)
    assert len(outputs) == 3
    for bundle in outputs:
        assert "<b>" not in bundle["text/html"]
        assert "&lt;b&gt;" in bundle["text/html"]


def test_a_listed_method_is_valid_python(outputs):
    notebook.source(pytest.MonkeyPatch.undo, panels)
    code = outputs[0]["text/markdown"].removeprefix("```python\n")[:-3]
    assert compile(code, "listing", "exec").co_names[-1] == "panels"
