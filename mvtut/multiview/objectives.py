"""Lower bounds on log p(targets), from encoders that see `inputs`.

Equation numbers are those of Nishikawa, Harakawa and Iwahashi, "Multi-View
Variational Autoencoder for Robust Classification against Irrelevant Data".
Its three methods differ only in what they pass::

    CM1      bound(model, clean, clean)
    CM2      bound(model, corrupted, corrupted)
    robust   bound(model, corrupted, clean)
"""

import math
from typing import Literal, cast

import torch
from torch import Tensor, nn
from torch.distributions import Distribution

from mvtut.errors import InputError, require_choice
from mvtut.multiview.model import MMVAE, Views, count_items, log_mixture

Gradient = Literal["resampled", "dense"]

# Latents decoded at once when no gradient is needed: few enough to stay in
# a CPU's cache, and enough to keep a GPU busy.
CPU_CHUNK, GPU_CHUNK = 256, 16384


def draw(
    model: MMVAE, inputs: Views | Distribution, targets: Views, k: int
) -> tuple[Distribution, Tensor]:
    """The experts, and K reparameterised samples of each: (K, M, B, L)."""
    if k < 1:
        raise InputError(f"K must be at least 1, not {k}.")
    if isinstance(inputs, Distribution):
        experts = inputs
    else:
        count_items(inputs, len(model.encoders), "inputs")
        experts = model.experts(inputs)
    seen = experts.batch_shape[1]
    scored = count_items(targets, len(model.encoders), "targets")
    if seen != scored:
        raise InputError(f"There are {seen} inputs but {scored} targets.")
    return experts, experts.rsample((k,))


def log_weights(
    model: MMVAE,
    experts: Distribution,
    z: Tensor,
    targets: Views,
    weighted: bool = True,
) -> Tensor:
    """log w = log p(targets, z) - log q(z | inputs), of shape (K, M, B)."""
    if torch.is_grad_enabled():
        log_p = model.log_joint(targets, z, weighted)
    else:
        chunk = CPU_CHUNK if z.is_cpu else GPU_CHUNK
        parts = z.flatten(0, 1).split(max(1, chunk // z.shape[2]))
        log_p = torch.cat(
            [model.log_joint(targets, part, weighted) for part in parts]
        ).view(z.shape[:3])
        # Autocast would reuse these weights' casts, which carry no gradient.
        if not torch.compiler.is_compiling():
            torch.clear_autocast_cache()
    return log_p - log_mixture(experts, z)


def log_mean_exp(log_w: Tensor) -> Tensor:
    """log 1/K Σ w over the first axis, without ever forming w."""
    return log_w.logsumexp(0) - math.log(len(log_w))


def elbo(
    model: MMVAE, inputs: Views, targets: Views | None = None, k: int = 1
) -> Tensor:
    """Eq. 1, or Eq. 3 given targets: E[log w] from K samples, shape (B,)."""
    targets = inputs if targets is None else targets
    experts, z = draw(model, inputs, targets, k)
    return log_weights(model, experts, z, targets).mean((0, 1))


def bound(
    model: MMVAE,
    inputs: Views | Distribution,
    targets: Views | None = None,
    k: int = 1,
    gradient: Gradient = "resampled",
) -> Tensor:
    """Eq. 4: 1/M Σ_m log 1/K Σ_k w(z_m^k), of shape (B,).

    With one view it is the importance-weighted bound, and with K = 1 the
    ELBO. Its gradient is Σ_k w̄_k ∇log w_k, where the weights w̄ sum to 1.
    "dense" computes all K terms. "resampled" draws one k with probability
    w̄_k, which has the same expectation for 1/K of the backward pass.
    `inputs` may also be what `model.combine` made of them.
    """
    require_choice("gradient", gradient, ("resampled", "dense"))
    targets = cast(Views, inputs) if targets is None else targets
    experts, z = draw(model, inputs, targets, k)  # (K, M, B, L)
    dense = gradient == "dense" or k == 1 or not torch.is_grad_enabled()
    if dense or _noisy(model.decoders):
        return log_mean_exp(log_weights(model, experts, z, targets)).mean(0)

    with torch.no_grad():
        log_w = log_weights(model, experts, z.detach(), targets)  # (K, M, B)
        gumbel = -torch.empty_like(log_w).exponential_().log()
        pick = (log_w + gumbel).argmax(0, keepdim=True)  # k ~ w̄
    chosen = z.take_along_dim(pick.unsqueeze(-1), 0)  # (1, M, B, L)
    live = log_weights(model, experts, chosen, targets)[0]  # (M, B)
    # The value of all K samples, with the gradient of the chosen one.
    return (log_mean_exp(log_w) + (live - live.detach())).mean(0)


def _noisy(network: nn.Module) -> bool:
    """Whether a latent that is decoded again may give another output."""
    kinds = nn.modules.dropout._DropoutNd, nn.modules.batchnorm._BatchNorm
    return any(m.training and isinstance(m, kinds) for m in network.modules())


@torch.no_grad()
def log_likelihood(
    model: MMVAE, inputs: Views, targets: Views | None = None, k: int = 500
) -> Tensor:
    """An estimate of log p(targets) that becomes exact as K grows: (B,).

    Unlike `bound`, it averages over the experts inside the logarithm, and
    leaves out the views' weights, under which p is not normalised.
    """
    targets = inputs if targets is None else targets
    experts, z = draw(model, inputs, targets, k)
    log_w = log_weights(model, experts, z, targets, weighted=False)
    return log_mean_exp(log_w.flatten(0, 1))


def effective_sample_size(log_w: Tensor) -> Tensor:
    """1 / Σ w̄² over the first axis: K if all weights are equal, 1 at worst.

    >>> effective_sample_size(torch.zeros(4))
    tensor(4.)
    """
    return 1 / log_w.softmax(0).square().sum(0)
