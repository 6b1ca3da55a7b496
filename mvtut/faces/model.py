"""`FaceModel`: fill-in, features and samples, in pixels from 0 to 1."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from mvtut import checkpoint
from mvtut.devices import seeded
from mvtut.energy.conditional import gibbs_sweeps
from mvtut.energy.deep import Stack
from mvtut.energy.gated import GatedEnergy
from mvtut.energy.local import LocalFilters
from mvtut.energy.parts import CovariancePart, MeanPart
from mvtut.energy.pooling import Pooling
from mvtut.energy.rbm import CentredRBM, flip
from mvtut.energy.units import BinaryUnits
from mvtut.errors import InputError, require_count
from mvtut.faces.features import contrast, normalise, pooled
from mvtut.faces.gaussian import Hole, PixelGaussian
from mvtut.faces.portraits import FRAMING, fill_portrait
from mvtut.faces.refiner import Refiner
from mvtut.masks import SIDE, read_images

BLOCK = 128  # faces at a time, so that memory does not grow with their number
PIXELS = SIDE * SIDE
TYPICAL = 0.8  # the contrast of a face


@dataclass(frozen=True)
class Design:
    window: int  # the side of a local filter; they stand every 4 pixels
    gates: int  # in each window
    means: int
    layers: tuple[int, ...]  # the units of each RBM
    width: int  # the refiner's channels at its finest level

    def field(self) -> GatedEnergy:
        C = LocalFilters(SIDE, self.window, 4, self.gates, length=0.35)
        W = LocalFilters(SIDE, self.window, 4, self.means, length=0.7)
        gates = BinaryUnits(C.outputs, bias=2.0)
        covariance = CovariancePart(C, Pooling(C.outputs), gates)
        return GatedEnergy(PIXELS, covariance, MeanPart(W))

    def rbms(self) -> list[CentredRBM]:
        windows = ((SIDE - self.window) // 4 + 1) ** 2
        sizes = windows * (self.gates + self.means), *self.layers
        return [CentredRBM(*pair) for pair in pairwise(sizes)]


class Guesses(NamedTuple):
    mean: NDArray  # (n, 48, 48)
    samples: NDArray  # (count, n, 48, 48)
    uncertainty: NDArray  # (n, 48, 48): the samples' rms distance from it


class FaceModel:
    """A Gaussian, a deep gated MRF on what it leaves, and a learnt correction.

    Images are (n, 48, 48), from 0 to 1. A mask is (48, 48), (n, 48, 48) or
    an occlusion's name, and True where a pixel is missing.
    """

    KIND, ADVICE = "FaceModel", FRAMING

    def __init__(
        self,
        design: Design,
        gaussian: PixelGaussian,
        stack: Stack,
        refiner: Refiner,
        notes: dict[str, Any] | None = None,
    ) -> None:
        self.design, self.gaussian = design, gaussian
        self.stack, self.refiner, self.notes = stack, refiner, notes or {}

    @torch.no_grad()
    def inpaint(
        self,
        images: ArrayLike,
        mask: ArrayLike | str | None = None,
        *,
        depth: int | None = None,
        rounds: int = 10,
    ) -> NDArray:
        """The images with a best guess under the mask, and no other change.

        By default that is the Gaussian's guess with the learnt correction.
        `depth` asks for the slides' procedure through that many layers, for
        `rounds` rounds; 0 is the Gaussian alone.
        """
        x, missing = self._read(images, mask)
        if depth:
            self.stack.require_layer(depth)
            require_count("rounds is", rounds)
        for hole, group in self.gaussian.holes(missing):
            for rows in group.split(BLOCK):
                guess = hole.fill(x[rows].flatten(1).float())
                if depth:
                    guess = self._climb(guess, hole, depth, rounds)
                _write(x, rows, missing[rows], guess)
        if depth is None:
            hidden = missing.flatten(1).amax(1).nonzero()[:, 0]
            for rows in hidden.split(BLOCK // 4) if len(hidden) else []:
                guess = self.refiner.both_ways(
                    x[rows].float(), missing[rows], self.gaussian
                )
                _write(x, rows, missing[rows], guess)
        return x.numpy()

    def repair(self, picture: NDArray, mask: NDArray) -> NDArray:
        """`inpaint` for one float32 picture (h, w, 1 or 3) of any size."""
        return fill_portrait(self.inpaint, picture, mask)

    @torch.no_grad()
    def imagine(
        self,
        images: ArrayLike,
        mask: ArrayLike | str | None = None,
        count: int = 8,
        *,
        depth: int = 1,
        rounds: int = 10,
        seed: int = 0,
    ) -> Guesses:
        """The best guess, `count` other completions, and how far they stray.

        The completions come from the slides' procedure with every layer
        sampled. At depth 1 that is Gibbs sampling of the gated MRF.
        """
        x, missing = self._read(images, mask)
        self.stack.require_layer(depth)
        require_count("count is", count)
        require_count("rounds is", rounds)
        samples = x.repeat(count, 1, 1)
        masks = missing.repeat(count, 1, 1)
        with seeded(seed):
            for hole, group in self.gaussian.holes(masks):
                for rows in group.split(BLOCK):
                    guess = hole.fill(samples[rows].flatten(1).float())
                    guess = self._climb(guess, hole, depth, rounds, draw=True)
                    _write(samples, rows, masks[rows], guess)
        mean = self.inpaint(x, missing)
        drawn = samples.view(count, *x.shape).numpy()
        return Guesses(mean, drawn, ((drawn - mean) ** 2).mean(0) ** 0.5)

    def _climb(
        self,
        x: Tensor,
        hole: Hole,
        depth: int,
        rounds: int,
        draw: bool = False,
    ) -> Tensor:
        """The slides' procedure, starting from the Gaussian's fill x."""
        y = self.gaussian.whiten(x)
        scale = contrast(y, hole.known)
        y = y / scale
        if draw:  # the mean is too smooth to be a face
            y += hole.project(torch.randn_like(y))
        for _ in range(rounds):
            # A mean is improved round by round, but a sample starts afresh.
            steps = 12 if draw else 4
            y = self.stack.fill_round(y, hole.project, depth, steps, draw)
        return self.gaussian.colour(y * scale)

    @torch.no_grad()
    def transform(self, images: ArrayLike, layer: int = 1) -> NDArray:
        """The probability that each unit of a layer is on: (n, units)."""
        return self._each_block(
            images,
            lambda x: self.stack.features(normalise(x, self.gaussian), layer),
        )

    @torch.no_grad()
    def describe(self, images: ArrayLike, layer: int = 1) -> NDArray:
        """Features for a classifier, in half precision: see `pooled`."""
        return self._each_block(
            images,
            lambda x: pooled(x, self.gaussian, self.stack, layer).half(),
        )

    def _each_block(
        self, images: ArrayLike, function: Callable[[Tensor], Tensor]
    ) -> NDArray:
        x, _ = self._read(images, torch.zeros(SIDE, SIDE, dtype=torch.bool))
        one = function(torch.zeros(1, SIDE, SIDE))
        features = one.new_empty(len(x), one.shape[1])
        for start in range(0, len(x), BLOCK):
            rows = slice(start, start + BLOCK)
            features[rows] = function(x[rows].float())
        return features.numpy()

    @torch.no_grad()
    def sample(
        self, n: int = 1, *, depth: int | None = None, seed: int = 0
    ) -> NDArray:
        """n faces, from the top layer down, or from layer `depth`."""
        require_count("n is", n)
        layer = len(self.stack.layers) if depth is None else depth
        self.stack.require_layer(layer)
        faces = []
        with seeded(seed):
            for rows in torch.arange(n).split(BLOCK):
                y = torch.randn(len(rows), PIXELS)
                if layer == 1:
                    y = gibbs_sweeps(self.stack.layers[0], y, 50, 20)
                else:
                    top = flip(self.stack.features(y, layer))
                    y = self.stack.sample(top, y, layer, 200, 40)
                faces.append(self.gaussian.colour(TYPICAL * y))
        return torch.cat(faces).view(n, SIDE, SIDE).clamp(0, 1).numpy()

    def _read(self, images: ArrayLike, mask: Any) -> tuple[Tensor, Tensor]:
        shape = tuple(np.shape(images))
        if shape[-2:] != (SIDE, SIDE):
            raise InputError(
                f"The faces must be grey, of shape (n, 48, 48), not {shape}. "
                "`mvtut inpaint` takes pictures of any size and colour."
            )
        return read_images(images, mask)

    def save(self, path: str | Path) -> None:
        """Write one file, in half precision, which `mvtut.load` opens."""
        networks = nn.ModuleDict(
            {"stack": self.stack, "refiner": self.refiner}
        )
        root = self.gaussian.root
        tensors = networks.state_dict() | {
            "mean": self.gaussian.mean,
            "root": root[torch.ones_like(root, dtype=torch.bool).triu()],
        }
        checkpoint.save(
            path,
            self.KIND,
            {name: tensor.half() for name, tensor in tensors.items()},
            {"design": asdict(self.design), "notes": self.notes},
        )

    @classmethod
    def load(cls, path: str | Path) -> Self:
        tensors, info = checkpoint.load(path, cls.KIND)
        with checkpoint.restoring(path), seeded(0):
            design = Design(**info["design"])
            upper = torch.zeros(PIXELS, PIXELS)
            triangle = torch.ones_like(upper, dtype=torch.bool).triu()
            upper[triangle] = tensors.pop("root").float()
            gaussian = PixelGaussian(
                tensors.pop("mean").float(), upper + upper.triu(1).T
            )
            stack = Stack([design.field(), *design.rbms()])
            refiner = Refiner(design.width)
            networks = nn.ModuleDict({"stack": stack, "refiner": refiner})
            networks.eval().requires_grad_(False).load_state_dict(tensors)
        return cls(design, gaussian, stack, refiner, info["notes"])


def _write(x: Tensor, rows: Tensor, missing: Tensor, guess: Tensor) -> None:
    guess = guess.view_as(missing).to(x)
    x[rows] = x[rows].where(~missing, guess.clamp(0, 1))
