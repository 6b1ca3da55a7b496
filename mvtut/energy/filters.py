"""Filter banks: linear maps from an input to its filters' responses."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class FilterBank(nn.Module):
    """A matrix C of shape (inputs, outputs), which need never be formed."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.inputs, self.outputs = inputs, outputs

    def forward(self, x: Tensor) -> Tensor:
        """C'x, from (B, inputs) to (B, outputs)."""
        raise NotImplementedError

    def transpose(self, y: Tensor) -> Tensor:
        """Cy, from (B, outputs) to (B, inputs)."""
        raise NotImplementedError

    def equalise(self) -> None:
        """Give all filters one length, the mean of those they have."""
        raise NotImplementedError

    def limit(self, gain: float) -> None:
        """Make |Cy| at most `gain` times |y|, for every y."""
        raise NotImplementedError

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

    @torch.no_grad()
    def equalise(self) -> None:
        lengths = self.weight.norm(dim=1, keepdim=True).clamp(min=1e-12)
        self.weight.mul_(lengths.mean() / lengths)

    @torch.no_grad()
    def limit(self, gain: float) -> None:
        # The nearest such matrix has the larger singular values cut to size.
        weight = self.weight.cpu()  # MPS has no eigendecomposition
        squares, axes = torch.linalg.eigh(weight.T.double() @ weight.double())
        excess = 1 - gain / squares.clamp(min=gain**2).sqrt()
        cut = ((axes * excess) @ axes.T).to(self.weight)
        self.weight.sub_(self.weight @ cut)
