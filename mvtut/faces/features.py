"""From faces to what the deep model sees, and to features for a classifier."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from mvtut.devices import autocast
from mvtut.energy.deep import Stack
from mvtut.faces.gaussian import PixelGaussian
from mvtut.masks import SIDE

# Nine offsets on a tilted grid, from -3 to 3 pixels each way.
SHIFTS = [(2 * i + j, 2 * j - i) for i in (-1, 0, 1) for j in (-1, 0, 1)]


def contrast(y: Tensor, known: int = SIDE * SIDE) -> Tensor:
    """The size of whitened faces, from `known` pixels and their mean fill.

    Under the Gaussian, ‖y‖² is a sum of one square for each known pixel.
    The 50 keeps flat and wholly hidden pictures from dividing by 0.
    """
    return ((y.square().sum(-1, keepdim=True) + 50) / (known + 50)).sqrt()


def normalise(faces: Tensor, gaussian: PixelGaussian) -> Tensor:
    """Whitened, and all at one contrast: the input of layer 1."""
    y = gaussian.whiten(faces.flatten(1))
    return y / contrast(y)


def pooled(
    faces: Tensor, gaussian: PixelGaussian, stack: Stack, layer: int
) -> Tensor:
    """A layer's units, averaged over shifts of each face and its mirror image.

    A local filter answers to one place only, and photographs are never
    aligned to the pixel. A gate ignores its filter's sign, so layer 1 adds
    how far each response is above 0. The constants come from validation.
    """
    # The mean face stays in, or a shifted face would leave its ghost.
    y = (faces - faces.mean((1, 2), keepdim=True)).flatten(1) @ gaussian.root
    # Blurring removes the noise that whitening has brought up.
    taps = torch.tensor([0.4, 1, 0.4])
    kernel = taps.outer(taps)[None, None]
    y = F.conv2d(y.view(-1, 1, SIDE, SIDE), kernel, padding=1)
    y = F.pad(2 * y / contrast(y.flatten(1))[..., None, None], [3] * 4)
    views = [
        face[..., 3 + i : 3 + i + SIDE, 3 + j : 3 + j + SIDE].flatten(1)
        for face in (y, y.flip(-1))
        for i, j in SHIFTS
    ]
    filters = stack.layers[0].covariance.filters
    with autocast(faces.device):
        parts = [_mean(stack.features(view, layer) for view in views)]
        if layer == 1:
            parts.append(
                _mean(filters(v).sub_(3).relu_() for v in views).sqrt()
            )
    return torch.cat(parts, 1)


def _mean(terms: Iterator[Tensor]) -> Tensor:
    total = next(terms).float()
    for term in terms:
        total += term
    return total / (2 * len(SHIFTS))
