"""Time one training step of MultiVae's MMVAE."""

import json
import sys

import torch
from measure import time_steps
from multivae_models import mmvae, stepper


def main(loss: str, k: int) -> None:
    model = mmvae(K=k, loss=loss)
    step = stepper(model, 1e-3)
    views = torch.rand(128, 1, 28, 28), torch.rand(128, 3, 32, 32)
    parameters = sum(p.numel() for p in model.parameters() if p.requires_grad)
    timing = time_steps(lambda: step(*views))
    print(json.dumps(timing | {"parameters": parameters}))


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
