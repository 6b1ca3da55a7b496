"""PCA whitening: coordinates in which the data have unit covariance."""

from typing import Self

import torch
from torch import Tensor, nn

from mvtut.errors import InputError

ROWS = 8192  # held in float64 at a time


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the covariance of the rows of x, in float64."""
    parts = x.split(ROWS)
    sums = torch.stack([part.double().sum(0) for part in parts])
    mean = sums.sum(0) / len(x)
    covariance = mean.new_zeros(len(mean), len(mean))
    for centred in (part - mean for part in parts):
        covariance += centred.T @ centred
    return mean, covariance / len(x)


class Whitening(nn.Module):
    """y = (x - mean) @ analysis, strongest component first, in float64."""

    mean: Tensor
    analysis: Tensor  # (inputs, components)
    synthesis: Tensor  # (components, inputs), the way back

    def __init__(self, inputs: int, components: int) -> None:
        super().__init__()
        if not 0 < components <= inputs:
            raise InputError(
                f"Cannot keep {components} components of {inputs} inputs."
            )
        eye = torch.eye(inputs, components, dtype=torch.float64)
        self.register_buffer("mean", eye.new_zeros(inputs))
        self.register_buffer("analysis", eye)
        self.register_buffer("synthesis", eye.T.clone())

    def fit(self, x: Tensor, ridge: float = 0.0) -> Self:
        """`ridge` is added to each variance, as noise would add it."""
        self.mean, covariance = moments(x)
        variances, axes = torch.linalg.eigh(covariance)
        kept = len(self.synthesis)
        variances = variances.flip(0)[:kept].clamp(min=0) + ridge
        if variances[-1] <= 1e-12 * variances[0]:
            raise InputError(
                f"The data vary in fewer than {kept} directions. Keep fewer "
                "components, or add a ridge."
            )
        axes = axes.flip(1)[:, :kept]
        # Signs are arbitrary; fixing them makes fits repeat across machines.
        axes = axes * axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()
        self.analysis = (axes / variances.sqrt()).contiguous()
        self.synthesis = (axes * variances.sqrt()).T.contiguous()
        return self

    def forward(self, x: Tensor) -> Tensor:
        parts = ((part - self.mean) @ self.analysis for part in x.split(ROWS))
        return torch.cat([part.to(x.dtype) for part in parts])

    def inverse(self, y: Tensor) -> Tensor:
        """Back to x, less the components that were dropped."""
        return (y.double() @ self.synthesis + self.mean).to(y.dtype)

    def log_jacobian(self) -> float:
        """Add this to log p(y) to get a density in the units of x."""
        return self.analysis.norm(dim=0).log().sum().item()
