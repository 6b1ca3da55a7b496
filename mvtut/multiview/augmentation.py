"""Small random distortions that leave an image's class as it is."""

import torch
from torch import Tensor
from torch.nn import functional as F


def jitter(images: Tensor, amount: float = 0.12) -> Tensor:
    """Shift, shear and scale each of (B, C, H, W) by a random affine map.

    Each entry of the map lies within `amount` of the identity's.
    """
    noise = torch.rand(len(images), 2, 3, device=images.device) * 2 - 1
    maps = torch.eye(2, 3, device=images.device) + amount * noise
    grid = F.affine_grid(maps, list(images.shape), align_corners=False)
    # Clamping repeats the edge, as padding_mode="border" does except on MPS.
    edge = 1 - 1 / max(images.shape[2:])
    return F.grid_sample(images, grid.clamp(-edge, edge), align_corners=False)
