"""A learnt correction to the Gaussian's fill-in. It is not in the slides.

Maximum likelihood spends a model on everything about faces. This network is
trained for one thing: from a damaged face, the clean one.
"""

import torch
from torch import Tensor, nn

from mvtut.blocks import Block
from mvtut.faces.gaussian import PixelGaussian


def _enlarge(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, 4 * outputs, 1), nn.PixelShuffle(2))


class Refiner(nn.Module):
    """A small U-Net, with `w` channels at 24×24, 2w at 12×12 and 3w at 6×6."""

    def __init__(self, w: int) -> None:
        super().__init__()
        self.to_24 = nn.Sequential(nn.Conv2d(4, w, 4, 2, 1), Block(w))
        self.to_12 = nn.Conv2d(w, 2 * w, 2, 2)
        self.place = nn.Parameter(torch.zeros(2 * w * 144))  # eye, or mouth?
        self.at_12 = Block(2 * w)
        self.through_6 = nn.Sequential(
            nn.Conv2d(2 * w, 3 * w, 2, 2),
            *(Block(3 * w) for _ in range(3)),
            _enlarge(3 * w, 2 * w),
        )
        self.from_12 = nn.Sequential(Block(2 * w), _enlarge(2 * w, w))
        self.from_24 = nn.Sequential(Block(w), _enlarge(w, 1))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(
        self, x: Tensor, missing: Tensor, gaussian: PixelGaussian
    ) -> Tensor:
        """Better faces, from those (B, 48, 48) that the Gaussian filled."""
        spread = x.std((1, 2), keepdim=True) + 0.03
        plain = (x - x.mean((1, 2), keepdim=True)) / spread
        white = gaussian.whiten(x.flatten(1)).view_as(x) * 0.2 / spread
        # The mirror image puts the other half of the face within reach.
        planes = plain, plain.flip(-1), white, 2.0 * missing - 1
        fine = self.to_24(torch.stack(planes, -1).permute(0, 3, 1, 2))
        place = 4 * self.place.view(1, 12, 12, -1).permute(0, 3, 1, 2)
        coarse = self.at_12(self.to_12(fine) + place.to(fine))
        coarse = coarse + self.through_6(coarse)
        change = self.from_24(fine + self.from_12(coarse))[:, 0]
        return x + 0.25 * spread * change

    def both_ways(
        self, x: Tensor, missing: Tensor, gaussian: PixelGaussian
    ) -> Tensor:
        """The mean of its answers for each face and for its mirror image."""
        mirrored = self(x.flip(-1), missing.flip(-1), gaussian).flip(-1)
        return (self(x, missing, gaussian) + mirrored) / 2
