"""What each of torchrun's processes does for test_processes.py."""

import os
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import tiny
import torch
from safetensors.torch import save_file
from torch import distributions, nn

from mvtut import cli, compiling, processes
from mvtut.energy import Learning, fit, gated_energy
from mvtut.experiments import patch_settings
from mvtut.multiview import MMVAE, Gaussian, GaussianLatent, fitting
from mvtut.multiview.pairs import pair_by_class


class Repeatable(distributions.Normal):
    """Noise that depends on the item, not on the process that holds it."""

    def rsample(self, shape):
        k = torch.arange(1, shape[0] + 1).view(-1, 1, 1, 1)
        return self.loc + self.scale * (7 * k * self.loc.detach()).sin()


class Latent(GaussianLatent):
    def forward(self, mean, raw_scale):
        return Repeatable(mean, raw_scale.exp())


def multiview_gradient():
    torch.manual_seed(0)
    views = torch.randn(40, 3), torch.randn(40, 5)
    pairs = pair_by_class(views, [[0, 1] * 20] * 2, 32)
    model = MMVAE(
        [nn.Linear(3, 4), nn.Linear(5, 4)],
        [nn.Linear(2, 3), nn.Linear(2, 5)],
        [Gaussian(), Gaussian()],
        Latent(2),
    )
    how = fitting.Optimisation(k=3, batch_size=16, gradient="dense")
    fitting.fit(model, pairs, "robust", 3, how)
    return torch.cat([p.grad.flatten() for p in model.parameters()])


def field():
    torch.manual_seed(0)
    return gated_energy("mcrbm", 4, 6, 3), torch.randn(16, 4)


def learn(steps, rows=16, **options):
    return fit(*field(), steps, Learning(batch_size=rows), **options)


def interrupted(step, _):
    if step == 7:
        raise KeyboardInterrupt


def library(folder):
    """`folder` is this process's own, as on machines that share no disk."""
    tiny.shrink()
    with processes.team("cpu"):
        first = learn(1)
        results = {
            "multiview": multiview_gradient(),
            "energy": torch.cat(
                [p.grad.flatten() for p in first.model.parameters()]
            ),
            "chains": first.chains,
        }
        options = {"rows": 15, "path": folder / "run", "save_every": 0}
        with suppress(KeyboardInterrupt):
            learn(12, watch=interrupted, **options)
        steps = []
        resumed = learn(12, watch=lambda n, _: steps.append(n), **options)
        results["first step"] = torch.tensor(steps[0])
        for name, learner in ("resumed", resumed), ("whole", learn(12, 15)):
            state = learner.state_dict().values()
            results[name] = torch.cat([x.flatten() for x in state])
        for name in tiny.SETTINGS:
            results[name] = torch.tensor(tiny.losses(name, out=folder / name))
        compiling.worthwhile, compiling.fused = lambda *_: True, tiny.traced
        for name in "digits", "patches":
            results[f"compiled {name}"] = torch.tensor(tiny.losses(name))
    save_file(results, f"{folder}.safetensors")


def command(folder):
    small = tiny.SETTINGS["patches"]
    scale = {key: getattr(small, key) for key in asdict(small)}
    del scale["scale"], scale["models"]
    patch_settings.SCALES["quick"] = scale
    sys.argv[1:] = "run", "patches", "--device", "cpu", "--out", str(folder)
    cli.main()


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2], os.environ["RANK"]))
