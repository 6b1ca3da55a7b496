"""The building block of the networks that correct a fill-in."""

from torch import Tensor, nn
from torch.nn import functional as F


class Block(nn.Module):
    """Adds to each place what a small network makes of its neighbours."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.look = nn.Conv2d(channels, channels, 3, padding=1)
        self.mix = nn.Conv2d(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.mix(F.silu(self.look(x)))
