"""Masks of the damage that photographs suffer."""

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from mvtut.energy.tiled import Shape

WORDS = "The five boxing wizards jump quickly over 1,234 lazy dogs. "


def scattered(
    shape: Shape, rng: np.random.Generator, share: float = 0.7
) -> Tensor:
    return torch.from_numpy(rng.random(shape) < share)


def scratches(shape: Shape, rng: np.random.Generator) -> Tensor:
    """Straight lines from 1 to 6 pixels wide."""
    canvas = Image.new("1", shape[::-1])
    for _ in range(1 + sum(shape) // 32):
        ends = rng.integers(shape[::-1], size=(2, 2)).flatten().tolist()
        ImageDraw.Draw(canvas).line(ends, 1, int(rng.integers(1, 7)))
    return torch.tensor(np.asarray(canvas.convert("L")) > 0)


def text(shape: Shape, rng: np.random.Generator) -> Tensor:
    """Lines of writing, which training never draws."""
    canvas, font = Image.new("L", shape[::-1]), ImageFont.load_default(20)
    for top in range(0, shape[0], 28):
        line = (WORDS * (2 + shape[1] // 400))[rng.integers(len(WORDS)) :]
        ImageDraw.Draw(canvas).text((0, top), line, 255, font)
    return torch.tensor(np.asarray(canvas) > 40)


DAMAGE = {"scattered": scattered, "scratches": scratches, "text": text}


def random_damage(side: int, rng: np.random.Generator) -> Tensor:
    if rng.random() < 0.3:
        return scratches((side, side), rng)
    return scattered((side, side), rng, 0.93 * rng.beta(3, 1.5))
