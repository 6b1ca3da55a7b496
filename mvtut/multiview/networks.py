"""The encoders and decoders of the paper's Tables I (MNIST) and II (SVHN).

Decoders return logits; the tables' last sigmoid belongs to whoever needs a
mean. Encoders return the tables' two heads side by side.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def mlp(inputs: int, outputs: int, hidden: int = 400) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ReLU(True), nn.Linear(hidden, outputs)
    )


def mnist_encoder(outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Flatten(), *mlp(784, outputs))


def mnist_decoder(latent: int) -> nn.Sequential:
    return nn.Sequential(*mlp(latent, 784), nn.Unflatten(1, (1, 28, 28)))


def svhn_encoder(outputs: int) -> nn.Sequential:
    return _channels_last(
        nn.Conv2d(3, 32, 4, 2, 1),  # 16×16
        nn.ReLU(True),
        nn.Conv2d(32, 64, 4, 2, 1),  # 8×8
        nn.ReLU(True),
        nn.Conv2d(64, 128, 4, 2, 1),  # 4×4
        nn.ReLU(True),
        nn.Flatten(),
        nn.Linear(128 * 4 * 4, outputs),  # the same as a 4×4 convolution
    )


def svhn_decoder(latent: int) -> nn.Sequential:
    return _channels_last(
        Seed(latent, 128),  # 4×4
        nn.ReLU(),
        Doubling(128, 64),  # 8×8
        nn.ReLU(True),
        Doubling(64, 32),  # 16×16
        nn.ReLU(True),
        SubPixel(32, 3),  # 32×32
    )


def trunk(
    shape: Sequence[int], layers: Sequence[tuple[int, int, int]], outputs: int
) -> nn.Sequential:
    """Convolutions (channels, size, stride) with batch norm, on (C, H, W)."""
    channels, *sides = shape
    modules: list[nn.Module] = []
    for width, size, stride in layers:
        convolution = nn.Conv2d(channels, width, size, stride, 1, bias=False)
        modules += [convolution, nn.BatchNorm2d(width), nn.ReLU(True)]
        channels, sides = width, [(n + 2 - size) // stride + 1 for n in sides]
    return _channels_last(
        *modules,
        nn.Flatten(),
        nn.Linear(channels * math.prod(sides), outputs, bias=False),
        nn.BatchNorm1d(outputs),
        nn.ReLU(True),
    )


def _channels_last(*layers: nn.Module) -> nn.Sequential:
    """The layout that CPU and GPU convolutions read without copying."""
    network = nn.Sequential(*layers)
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class Seed(nn.ConvTranspose2d):
    """A 4×4 up-convolution of a single pixel, as one matrix product."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 4)

    def forward(self, z: Tensor) -> Tensor:  # type: ignore[override]
        assert self.bias is not None
        weight = self.weight.permute(2, 3, 1, 0).flatten(0, 2)
        pixels = F.linear(z, weight, self.bias.repeat(16))
        return pixels.unflatten(1, (4, 4, -1)).permute(0, 3, 1, 2)


class Doubling(nn.ConvTranspose2d):
    """A 4×4 up-convolution at stride 2."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 4, 2, 1)

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        if not torch.is_grad_enabled():
            return super().forward(x)
        # Inside the convolution, a CPU spends longer on the bias's gradient
        # than on the weights'.
        assert self.bias is not None
        y = F.conv_transpose2d(x, self.weight, None, 2, 1)
        return y.add_(self.bias.to(y.dtype)[:, None, None])


class SubPixel(Doubling):
    """The same, as four interleaved 2×2 convolutions.

    Three output channels leave most of a vector register empty. Twelve at
    half the resolution give the same numbers several times sooner.
    """

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        assert self.bias is not None
        # Each phase of the output, (row, column), has its own 2×2 kernel.
        taps = self.weight.unflatten(3, (2, 2)).unflatten(2, (2, 2))
        weight = taps.permute(3, 5, 1, 0, 2, 4).flatten(0, 2).flip(2, 3)
        y = F.conv2d(x, weight, self.bias.repeat(4), padding=1)
        rows = torch.stack(y.permute(0, 2, 3, 1).chunk(2, -1), 2)
        pixels = rows.reshape(len(y), 2 * y.shape[2], -1, self.out_channels)
        return pixels[:, 1:-1, 1:-1].permute(0, 3, 1, 2)


class Standardise(nn.Module):
    """Remove each image's mean colour and its contrast."""

    def forward(self, x: Tensor) -> Tensor:
        x = x - x.mean((2, 3), keepdim=True)
        contrast = x.square().mean((1, 2, 3), keepdim=True).sqrt()
        return x / (contrast + 0.02)


@torch.no_grad()
def kaiming_init(network: nn.Sequential) -> None:
    """Start each layer that feeds a ReLU so that it keeps its input's size."""
    for layer, following in pairwise(network):
        if not isinstance(following, nn.ReLU):
            continue
        if isinstance(layer, nn.ConvTranspose2d):
            # An output pixel meets only some of the 16 taps of each channel.
            taps = 1 if isinstance(layer, Seed) else 4
            fan_in = layer.in_channels * taps
        else:
            assert isinstance(layer, nn.Linear | nn.Conv2d)
            fan_in = layer.weight[0].numel()
        assert layer.bias is not None
        layer.weight.normal_(0, (2 / fan_in) ** 0.5)
        layer.bias.zero_()
