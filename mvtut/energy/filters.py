"""Filter banks: linear maps from an input to its filters' responses."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mvtut.solvers import matrix_sign


class FilterBank(nn.Module):
    """A matrix C of shape (inputs, outputs), which need never be formed.

    `weight` holds a filter along its last axis. Those of one matrix in it
    see the same inputs.
    """

    weight: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.inputs, self.outputs = inputs, outputs

    def forward(self, x: Tensor) -> Tensor:
        """C'x, from (B, inputs) to (B, outputs)."""
        raise NotImplementedError

    def transpose(self, y: Tensor) -> Tensor:
        """Cy, from (B, outputs) to (B, inputs)."""
        raise NotImplementedError

    @torch.no_grad()
    def equalise(self) -> None:
        """Give filters that see the same inputs the mean of their lengths."""
        lengths = self.weight.norm(dim=-1, keepdim=True).clamp(min=1e-12)
        self.weight.mul_(lengths.mean(-2, keepdim=True) / lengths)

    @torch.no_grad()
    def limit(self, gain: float) -> None:
        """Make ‖Cy‖ at most `gain` times ‖y‖, for every y."""
        # The nearest such matrix has the larger singular values cut to size.
        W = self.weight
        W = W.mT if W.shape[-2] < W.shape[-1] else W  # the smaller product
        eye = torch.eye(W.shape[-1], dtype=W.dtype, device=W.device)
        # It projects on the axes whose singular values exceed `gain`.
        larger = (eye + matrix_sign(W.mT @ W - gain**2 * eye, 24)) / 2
        W.sub_((W - gain * matrix_sign(W, 16)) @ larger)

    def matrix(self) -> Tensor:
        """C itself, a filter in each column."""
        return self(torch.eye(self.inputs).to(next(self.parameters())))


class DenseFilters(FilterBank):
    """Every filter sees every input. They start random, `length` long."""

    def __init__(self, inputs: int, outputs: int, length: float = 1.0) -> None:
        super().__init__(inputs, outputs)
        spread = length / inputs**0.5
        self.weight = nn.Parameter(spread * torch.randn(outputs, inputs))

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight)

    def transpose(self, y: Tensor) -> Tensor:
        return y @ self.weight
