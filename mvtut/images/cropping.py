"""Random squares from images of different sizes."""

from collections.abc import Sequence

import torch
from torch import Tensor


class Crops:
    """Holds the images end to end on a device, and cuts them up there."""

    def __init__(self, images: Sequence[Tensor], device: torch.device) -> None:
        self.pixels = torch.cat([x.flatten() for x in images]).to(device)
        self.shapes = torch.tensor([x.shape for x in images], device=device)
        sizes = self.shapes.prod(1)
        self.starts = sizes.cumsum(0) - sizes

    def __call__(self, n: int, side: int) -> Tensor:
        """(n, side, side), half of them mirrored."""
        draws = torch.rand(n, 4, device=self.pixels.device)
        k = (draws[:, 0] * len(self.shapes)).long()
        top, left = (draws[:, 1:3] * (self.shapes[k] - side)).long().T
        rows = top[:, None] + torch.arange(side, device=k.device)
        firsts = (self.starts[k] + left)[:, None] + rows * self.shapes[k, 1:]
        squares = self.pixels.unfold(0, side, 1)[firsts]
        return squares.where(draws[:, 3, None, None] >= 0.5, squares.flip(-1))
