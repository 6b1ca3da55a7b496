"""p(x | h, known entries) for a gated MRF too large to form its precision.

Given h, x is Gaussian with precision Λ and mean Λ⁻¹(a + AWh). Knowing some
entries confines x to a subspace, where it is Gaussian still. Its mean is the
energy's minimum there, which conjugate gradients find from products with the
filter banks alone.
"""

import torch
from torch import Tensor

from mvtut.energy.gated import GatedEnergy, Hidden
from mvtut.solvers import Linear, conjugate_gradients


def precision_operator(field: GatedEnergy, h: Hidden) -> Linear:
    """v → Λv = Av + C (Ph ⊙ C'v), for each row's own gates."""
    A, gated = field.log_precision.exp(), field.covariance
    if gated is None:
        return lambda v: A * v
    C, stiffness = gated.filters, gated.pooling.transpose(h["covariance"])
    return lambda v: A * v + C.transpose(stiffness * C(v))


@torch.no_grad()
def settle(
    field: GatedEnergy,
    h: Hidden,
    x: Tensor,
    project: Linear,
    steps: int,
    draw: bool = False,
) -> Tensor:
    """The mean of p(x | h), among the points x + project(anything).

    `project` is the orthogonal projection on the directions that are free.
    With `draw`, give a sample: noise of covariance Λ, added to the pull,
    comes out of the solve with covariance Λ⁻¹ΛΛ⁻¹ = Λ⁻¹.
    """
    precision_times = precision_operator(field, h)
    force = field.pull(h) - precision_times(x)
    if draw:
        force += (field.log_precision / 2).exp() * torch.randn_like(x)
        if gated := field.covariance:
            stiffness = gated.pooling.transpose(h["covariance"])
            noise = stiffness.sqrt() * torch.randn_like(stiffness)
            force += gated.filters.transpose(noise)
    return x + conjugate_gradients(
        lambda v: project(precision_times(v)), project(force), steps
    )


@torch.no_grad()
def gibbs_sweeps(
    field: GatedEnergy, x: Tensor, sweeps: int, solver_steps: int
) -> Tensor:
    """`GatedEnergy.gibbs` for large fields, as exact as its solver is."""
    for _ in range(sweeps):
        h = {name: p.sample() for name, p in field.hidden(x).items()}
        x = settle(field, h, x, lambda v: v, solver_steps, draw=True)
    return x
