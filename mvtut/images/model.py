"""`ImageModel`: fill-in, samples and scores for grey images of any size."""

import math
from dataclasses import asdict, dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from mvtut import checkpoint
from mvtut.devices import seeded
from mvtut.energy.conditional import gibbs_sweeps
from mvtut.energy.deep import Stack
from mvtut.energy.gated import GatedEnergy
from mvtut.energy.parts import CovariancePart, MeanPart
from mvtut.energy.pooling import topographic
from mvtut.energy.rbm import flip
from mvtut.energy.tiled import (
    FieldRBM,
    Shape,
    TiledFilters,
    TilePooling,
    share,
)
from mvtut.energy.units import BinaryUnits
from mvtut.errors import InputError, require_count
from mvtut.images.refiner import Refiner
from mvtut.images.restoring import by_windows, gated_fill, gaussian_fill
from mvtut.images.spectrum import Spectrum
from mvtut.masks import read_images

TILE = 8
# Brightness and two colour differences, which are smooth. It is orthogonal.
OPPONENTS = torch.nn.functional.normalize(
    torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]])
)


@dataclass(frozen=True)
class Design:
    offsets: tuple[int, ...]  # of the sets of tiles
    gates: int  # in each tile of each set
    means: int
    layers: tuple[int, ...]  # units at each place, in each field of RBMs
    width: int  # the refiner's channels

    def field(self, shape: Shape) -> GatedEnergy:
        C = TiledFilters(shape, TILE, self.offsets, self.gates, length=0.5)
        W = TiledFilters(shape, TILE, self.offsets, self.means, length=0.5)
        pooling = TilePooling(
            topographic(self.gates), len(self.offsets), C.tiles
        )
        gates, mean = BinaryUnits(C.outputs, bias=2.0), MeanPart(W)
        field = GatedEnergy(C.inputs, CovariancePart(C, pooling, gates), mean)
        for module in gates, mean:
            share(module, "bias", C.tiles)
        for name in "bias", "log_precision":
            share(field, name, C.inputs)
        return field

    def rbms(self, shape: Shape) -> list[FieldRBM]:
        grid = shape[0] // TILE, shape[1] // TILE
        sizes = len(self.offsets) * (self.gates + self.means), *self.layers
        return [FieldRBM(grid, *pair) for pair in pairwise(sizes)]


class ImageModel:
    """A spectrum that whitens images, and a deep gated MRF on the result."""

    KIND = "ImageModel"
    ADVICE = (
        "The image model suits scratches, text and scattered pixels. It fills "
        "a wide hole smoothly."
    )

    def __init__(
        self,
        design: Design,
        spectrum: Spectrum,
        weights: dict[str, Tensor],
        refiner: Refiner,
        notes: dict[str, Any] | None = None,
    ) -> None:
        self.design, self.spectrum, self.refiner = design, spectrum, refiner
        self.weights, self.notes = weights, notes or {}
        self.stack = lru_cache(4)(self._stack)

    def __reduce__(self) -> tuple[Any, ...]:  # joblib cannot send the cache
        parts = self.design, self.spectrum, self.weights, self.refiner
        return type(self), (*parts, self.notes)

    def _stack(self, shape: Shape) -> Stack:
        """The same weights, laid over an image of this shape."""
        with seeded(0):
            stack = Stack([self.design.field(shape), *self.design.rbms(shape)])
        stack.load_state_dict(self.weights)
        return stack.eval().requires_grad_(False)

    def inpaint(
        self,
        images: ArrayLike,
        mask: ArrayLike | str | None = None,
        *,
        depth: int | None = None,
    ) -> NDArray:
        """Images (n, h, w) from 0 to 1, changed only where `mask` is True.

        By default the guess is the Gaussian's with a learnt correction.
        `depth` 1 asks for the gated MRF's, and 0 for the Gaussian's alone.
        """
        if depth not in (None, 0, 1):
            raise InputError(f"depth is None, 0 or 1, not {depth!r}.")
        x, missing = read_images(images, mask)
        for image, hole in zip(x, missing, strict=True):
            if hole.any():
                guess = self._fill(image.float(), hole, depth).clamp_(0, 1)
                image[hole] = guess[hole].to(image)
        return x.numpy()

    def repair(self, picture: NDArray, mask: NDArray) -> NDArray:
        """`inpaint` for one float32 picture (h, w, 1 or 3)."""
        if picture.shape[2] == 1:
            return self.inpaint(picture[None, ..., 0], mask)[0, ..., None]
        x = torch.from_numpy(np.array(picture, np.float32))
        hole = torch.from_numpy(np.array(mask, bool))
        axes = OPPONENTS / 3**0.5  # so that brightness runs from 0 to 1
        planes = torch.stack([self._fill(x @ axis, hole) for axis in axes], -1)
        return x.where(
            ~hole[..., None], (3 * planes @ axes).clamp_(0, 1)
        ).numpy()

    def _fill(
        self, image: Tensor, hole: Tensor, depth: int | None = None
    ) -> Tensor:
        def fill(x: Tensor, hole: Tensor) -> Tensor:
            x = gaussian_fill(self.spectrum, x, hole)
            if depth is None:
                return self.refiner(x, hole, self.spectrum)
            if depth == 0:
                return x
            field = self.stack(tuple(x.shape[1:])).layers[0]
            return gated_fill(field, self.spectrum, x, hole, rounds=3)

        if hole.all():
            return torch.full_like(image, self.spectrum.mean)
        return by_windows(fill, image, hole)

    @torch.no_grad()
    def energy(self, images: ArrayLike) -> NDArray:
        """The first layer's free energy for each pixel: lower is likelier.

        It is normalised only up to a constant, so compare equal sizes.
        """
        x, _ = read_images(images, torch.zeros(np.shape(images)[1:]))
        h, w = (n - n % TILE for n in x.shape[1:])
        if not h or not w:
            raise InputError(f"The images must be at least {TILE}×{TILE}.")
        field = self.stack((h, w)).layers[0]
        whitened = (self.spectrum.whiten(image.float())[:h, :w] for image in x)
        energies = [
            field.free_energy(y.reshape(1, -1)).item() for y in whitened
        ]
        return (torch.tensor(energies) / (h * w)).numpy()

    @torch.no_grad()
    def sample(
        self,
        n: int = 1,
        shape: Shape = (128, 128),
        *,
        depth: int | None = None,
        seed: int = 0,
        clip: bool = True,
    ) -> NDArray:
        """n images, from the top stage down, or from stage `depth`.

        The model's pixels have no bounds. `clip` gives each image the mean
        brightness of photographs, and cuts it to the range from 0 to 1.
        """
        for count in n, *shape:
            require_count("n, like each side, is", count)
        # On a small field, the slowest waves would all fall on the mean.
        whole = tuple(max(128, TILE * math.ceil(n / TILE)) for n in shape)
        stack, images = self.stack(whole), []
        depth = len(stack.layers) if depth is None else depth
        stack.require_layer(depth)
        field = stack.layers[0]
        with seeded(seed):
            for _ in range(n):
                y = torch.randn(1, field.inputs) / 2
                y = gibbs_sweeps(field, y, 40 if depth == 1 else 5, 30)
                if depth > 1:
                    top = flip(stack.features(y, depth, draw=True))
                    y = stack.sample(top, y, depth, 100, 100)
                images.append(self.spectrum.colour(y.view(whole)))
        x = torch.stack(images)[:, : shape[0], : shape[1]]
        if clip:
            x = (x - x.mean((1, 2), True) + self.spectrum.mean).clamp(0, 1)
        return x.numpy()

    def save(self, path: str | Path) -> None:
        """Write one file, in half precision, which `mvtut.load` opens."""
        both = self.weights | self.refiner.state_dict(prefix="refiner.")
        tensors = {name: x.half() for name, x in both.items()}
        info = {
            "design": asdict(self.design),
            "mean": self.spectrum.mean,
            "notes": self.notes,
        }
        tensors["amplitudes"] = self.spectrum.amplitudes
        checkpoint.save(path, self.KIND, tensors, info)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        tensors, info = checkpoint.load(path, cls.KIND)
        with checkpoint.restoring(path), seeded(0):
            spectrum = Spectrum(tensors.pop("amplitudes"), info["mean"])
            design = Design(**info["design"])
            refiner = Refiner(design.width).requires_grad_(False)
            refiner.load_state_dict(
                {
                    name: tensors.pop(f"refiner.{name}")
                    for name in refiner.state_dict()
                }
            )
            self = cls(design, spectrum, tensors, refiner, info["notes"])
            self.stack((TILE, TILE))  # so that wrong weights fail here
        return self
