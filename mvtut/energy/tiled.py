"""Filter banks that share their weights across an image of any size.

Images wrap round at their edges, and are held flat. Responses run through all
places of the first filter, then all those of the second.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import parametrize

from mvtut.energy.filters import FilterBank
from mvtut.energy.parts import MeanPart
from mvtut.energy.pooling import MatrixPooling
from mvtut.energy.rbm import CentredRBM
from mvtut.errors import InputError

Shape = tuple[int, int]


class TiledFilters(FilterBank):
    """Sets of `count` filters. Each set tiles the image without overlap.

    A set's grid is moved along the diagonal by its offset, so that no edge
    of a tile is an edge in every set. One offset gives a plain patch grid.

    >>> TiledFilters((8, 12), size=4, offsets=(0, 2), count=5).matrix().shape
    torch.Size([96, 60])
    """

    pixels: Tensor  # (sets · size² · tiles,): where each tap falls
    places: Tensor  # (sets · inputs,): each pixel's tap, in each set

    def __init__(
        self,
        shape: Shape,
        size: int,
        offsets: Sequence[int],
        count: int,
        length: float = 1.0,
    ) -> None:
        if shape[0] % size or shape[1] % size:
            raise InputError(f"Tiles of {size} pixels do not fit {shape}.")
        self.tiles = math.prod(shape) // size**2
        super().__init__(math.prod(shape), len(offsets) * count * self.tiles)
        image = torch.arange(self.inputs).view(1, *shape)
        moved = torch.stack([image.roll((-k, -k), (1, 2)) for k in offsets])
        taps = F.pixel_unshuffle(moved, size).flatten(1)  # (sets, inputs)
        starts = self.inputs * torch.arange(len(offsets))[:, None]
        self.register_buffer("pixels", taps.flatten(), persistent=False)
        self.register_buffer(
            "places", (taps.argsort() + starts).flatten(), False
        )
        weight = torch.randn(len(offsets), count, size * size)
        self.weight = nn.Parameter(length / size * weight)

    def forward(self, x: Tensor) -> Tensor:
        tiles = x.gather(1, self.pixels.expand(len(x), -1))
        tiles = tiles.view(len(x), len(self.weight), -1, self.tiles)
        return (self.weight @ tiles).flatten(1)

    def transpose(self, y: Tensor) -> Tensor:
        responses = y.unflatten(1, (len(self.weight), -1, self.tiles))
        tiles = (self.weight.mT @ responses).flatten(1)
        images = tiles.gather(1, self.places.expand(len(y), -1))
        return images.view(len(y), -1, self.inputs).sum(1)

    def limit(self, gain: float) -> None:
        super().limit(gain / len(self.weight) ** 0.5)  # the sets add up


class ConvolutionFilters(FilterBank):
    """`count` filters of an odd `size`, at every place of some planes."""

    def __init__(
        self,
        shape: Shape,
        planes: int,
        size: int,
        count: int,
        length: float = 1.0,
        groups: int = 1,
    ) -> None:
        super().__init__(planes * math.prod(shape), count * math.prod(shape))
        self.shape, self.size, self.groups = shape, size, groups
        taps = planes // groups * size**2
        self.weight = nn.Parameter(
            length / taps**0.5 * torch.randn(count, taps)
        )

    def _planes(self, x: Tensor) -> Tensor:
        planes = x.reshape(len(x), -1, *self.shape)
        return F.pad(planes, [self.size // 2] * 4, "circular")

    def _kernel(self) -> Tensor:
        return self.weight.view(len(self.weight), -1, self.size, self.size)

    def forward(self, x: Tensor) -> Tensor:
        y = F.conv2d(self._planes(x), self._kernel(), groups=self.groups)
        return y.flatten(1)

    def transpose(self, y: Tensor) -> Tensor:
        x = F.conv_transpose2d(
            self._planes(y),
            self._kernel(),
            None,
            1,
            self.size - 1,
            0,
            self.groups,
        )
        return x.flatten(1)

    def limit(self, gain: float) -> None:
        super().limit(gain / self.size)


class TilePooling(MatrixPooling):
    """One matrix P, within each set of filters at each of `tiles` places."""

    def __init__(self, P: Tensor, sets: int, tiles: int) -> None:
        super().__init__(P)
        self.gates, self.layout = sets * P.shape[1] * tiles, (sets, -1, tiles)

    def forward(self, squares: Tensor) -> Tensor:
        return (self.P.T @ squares.unflatten(1, self.layout)).flatten(1)

    def transpose(self, gates: Tensor) -> Tensor:
        return (self.P @ gates.unflatten(1, self.layout)).flatten(1)


class _Everywhere(nn.Module):
    def __init__(self, places: int) -> None:
        super().__init__()
        self.places = places

    def forward(self, values: Tensor) -> Tensor:
        return values[:, None].expand(-1, self.places).flatten()

    def right_inverse(self, values: Tensor) -> Tensor:
        return values.view(-1, self.places).mean(1)


def share(module: nn.Module, name: str, places: int) -> None:
    """Store one value of a bias for all of each filter's `places`.

    The module still reads the full vector, so no energy needs to know.
    """
    parametrize.register_parametrization(module, name, _Everywhere(places))


class FieldRBM(CentredRBM):
    """A binary RBM whose units each see 3×3 places of the planes below."""

    def __init__(self, shape: Shape, planes: int, count: int) -> None:
        super().__init__(1, 1)
        places = math.prod(shape)
        self.inputs = planes * places
        self.mean = MeanPart(
            ConvolutionFilters(shape, planes, 3, count, 0.3), -1.0
        )
        self.bias = nn.Parameter(torch.zeros(self.inputs))
        self.centre = torch.zeros(self.inputs)
        for module, name in (
            (self.mean, "bias"),
            (self, "bias"),
            (self, "centre"),
        ):
            share(module, name, places)

    @torch.no_grad()
    def start_from(self, x: Tensor) -> None:
        self.centre = x.mean(0)  # assigning averages over the places
        self.bias = self.centre.logit(1e-3)  # type: ignore[assignment]
