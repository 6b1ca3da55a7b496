"""Filters that each see one window of an image, and are not shared."""

import torch
from torch import Tensor, nn

from mvtut.energy.filters import FilterBank
from mvtut.errors import InputError


class LocalFilters(FilterBank):
    """`count` filters of their own in each window of a square image.

    Windows are `size` pixels wide, and start every `stride` pixels. The
    responses run through the first window's filters, then the second's.

    >>> LocalFilters(side=8, size=4, stride=2, count=5).matrix().shape
    torch.Size([64, 45])
    """

    pixels: Tensor  # of each window in turn

    def __init__(
        self, side: int, size: int, stride: int, count: int, length: float = 1
    ) -> None:
        if not 0 < stride <= size <= side or (side - size) % stride:
            raise InputError(
                f"Windows of {size} pixels, every {stride}, do not cover "
                f"{side} pixels exactly."
            )
        image = torch.arange(side * side).view(side, side)
        windows = image.unfold(0, size, stride).unfold(1, size, stride)
        super().__init__(side * side, len(windows) ** 2 * count)
        self.overlap = -(-size // stride)  # windows over a pixel, each way
        self.register_buffer("pixels", windows.flatten(), persistent=False)
        shape = len(windows) ** 2, count, size * size
        self.weight = nn.Parameter(length / size * torch.randn(shape))

    def forward(self, x: Tensor) -> Tensor:
        # With the batch last, gathering a window copies whole rows.
        windows = x.T.contiguous().index_select(0, self.pixels)
        responses = self.weight @ windows.view(len(self.weight), -1, len(x))
        return responses.flatten(0, 1).T

    def transpose(self, y: Tensor) -> Tensor:
        responses = y.T.unflatten(0, self.weight.shape[:2])
        windows = (self.weight.mT @ responses).flatten(0, 1)
        image = windows.new_zeros(self.inputs, len(y))
        return image.index_add_(0, self.pixels, windows).T

    def limit(self, gain: float) -> None:
        super().limit(gain / self.overlap)  # overlapping windows add up
