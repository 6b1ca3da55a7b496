"""Synthetic house numbers, which stand in where SVHN cannot be had.

They are distorted until they are about as hard to read as the real ones.
"""

from pathlib import Path

import matplotlib
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont

FONTS = (
    "DejaVuSans",
    "DejaVuSans-Bold",
    "DejaVuSans-Oblique",
    "DejaVuSansMono-Bold",
    "DejaVuSerif",
    "DejaVuSerif-BoldItalic",
    "STIXGeneral",
    "STIXGeneralBol",
    "STIXGeneralItalic",
    "cmb10",
    "cmss10",
    "cmtt10",
)


def render(count: int, seed: int) -> tuple[NDArray, NDArray]:
    """Images (count, 32, 32, 3) of bytes, and the digit in each centre."""
    rng = np.random.default_rng(seed)
    glyphs = [_glyphs(name) for name in FONTS]
    ramp = np.linspace(-1, 1, 32)
    labels = np.arange(count) % 10
    images = np.empty((count, 32, 32, 3), np.uint8)
    for image, digit in zip(images, labels.tolist(), strict=True):
        ink = _plate(glyphs[rng.integers(len(FONTS))], digit, rng)
        wall = rng.uniform(60, 190) + rng.normal(0, 20, 3)
        contrast = rng.choice([-1, 1]) * rng.uniform(15, 100)
        paint = contrast + rng.normal(0, 12, 3)
        grain = rng.normal(0, 3, (32, 32, 1))
        # Uneven light, from a random direction.
        light = np.add.outer(*np.outer(rng.normal(0, 14, 2), ramp))[..., None]
        image[:] = (wall + ink[..., None] * paint + light + grain).clip(0, 255)
    return images, labels


def _glyphs(name: str) -> list[Image.Image]:
    """The ten digits of one of matplotlib's fonts, cropped to their ink."""
    path = Path(matplotlib.get_data_path()) / "fonts" / "ttf" / f"{name}.ttf"
    font = ImageFont.truetype(path, 34)
    glyphs = []
    for digit in "0123456789":
        tile = Image.new("L", (48, 48))
        ImageDraw.Draw(tile).text((8, 2), digit, 255, font)
        glyphs.append(tile.crop(tile.getbbox()))
    return glyphs


def _plate(
    glyphs: list[Image.Image], digit: int, rng: np.random.Generator
) -> NDArray:
    """Ink in [0, 1] for a digit and its neighbours, skewed and blurred."""
    plate = Image.new("L", (64, 64))
    centre, gap = glyphs[digit], int(rng.integers(1, 5))
    left, top = 32 - centre.width // 2, 32 - centre.height // 2
    plate.paste(centre, (left, top))
    before, after = (glyphs[d] for d in rng.integers(10, size=2))
    if rng.random() < 0.7:
        plate.paste(before, (left - gap - before.width, top))
    if rng.random() < 0.7:
        plate.paste(after, (left + centre.width + gap, top))
    warp = np.diag([1.1, 1.0]) + rng.uniform(-0.25, 0.25, (2, 2))
    shift = 32 - warp @ [16, 16] + rng.uniform(-3.5, 3.5, 2)
    plate = plate.transform(
        (32, 32),
        Image.Transform.AFFINE,
        np.column_stack([warp, shift]).ravel().tolist(),
        Image.Resampling.BILINEAR,
    )
    blur = ImageFilter.GaussianBlur(rng.uniform(0.4, 2.4))
    return np.asarray(plate.filter(blur)) / 255
