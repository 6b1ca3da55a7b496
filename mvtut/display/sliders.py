"""One slider for two homes: a live widget, and frames for the static site."""

from collections.abc import Callable, Sequence
from html import escape
from typing import Any

import ipywidgets
from IPython.display import display
from matplotlib.figure import Figure

from mvtut.display.figures import png
from mvtut.display.notebook import caption_tag, image_tag

DPI = 100  # a page holds every frame

_ON_INPUT = (
    "const box = this.closest('.mvtut-slider');"
    "box.querySelectorAll('img').forEach((frame, i) => {"
    "frame.style.display = i == this.value ? '' : 'none'; });"
    "const text = this.dataset.values.split('|')[this.value];"
    "box.querySelector('output').value = text;"
    "this.setAttribute('aria-valuetext', text);"
)


def slider(
    draw: Callable[[Any], Figure],
    values: Sequence[Any],
    label: str,
    alt: str,
    caption: str,
    start: int = 0,
) -> None:
    """Show `draw(value)` under a slider, beginning at `values[start]`.

    JupyterLab shows the widget, and calls `draw` at each move. The site has
    no kernel, and shows the same output's HTML, which holds all the frames.
    """
    texts = [f"{v:.3g}" if isinstance(v, float) else str(v) for v in values]
    frames = [png(draw(value), DPI) for value in values]

    control = ipywidgets.SelectionSlider(
        options=list(zip(texts, values, strict=True)),
        index=start,
        description=label,
        continuous_update=False,
        style={"description_width": "initial"},
        layout={"width": "90%"},
    )
    picture = ipywidgets.HTML(image_tag(frames[start], alt))

    def redraw(change: dict[str, Any]) -> None:
        picture.value = image_tag(png(draw(change["new"]), DPI), alt)

    control.observe(redraw, "value")
    widget = ipywidgets.VBox(
        [control, picture, ipywidgets.HTML(caption_tag(caption))]
    )

    images = "".join(
        image_tag(frame, f"{alt} ({label}: {texts[i]})", hidden=i != start)
        for i, frame in enumerate(frames)
    )
    static = (
        f'<div class="mvtut-slider"><label>{escape(label)} '
        f'<input type="range" min="0" max="{len(frames) - 1}" '
        f'value="{start}" autocomplete="off" '
        f'data-values="{escape("|".join(texts))}" '
        f'oninput="{escape(_ON_INPUT)}"> '
        f"<output>{escape(texts[start])}</output></label>"
        f"{images}{caption_tag(caption)}</div>"
    )
    display(widget._repr_mimebundle_() | {"text/html": static}, raw=True)
