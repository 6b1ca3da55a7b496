"""What test_devices.py asks of the process that holds the pretend GPU."""

import numpy as np
import pretend
import tiny
import torch
from torch import nn

from mvtut import GatedMRF, MultiViewVAE
from mvtut.errors import DivergenceError
from mvtut.stepping import Stepper
from mvtut.training import amsgrad, train

waits = set()


def start():
    tiny.shrink()
    pretend.install()
    torch.cpu.get_capabilities = dict  # no bfloat16, so that both agree
    update = Stepper.update

    def watched(self, step, careful):
        pretend.waits.clear()
        value = update(self, step, careful)
        if step:  # the first fills caches, such as the Gaussian's covariance
            waits.update(pretend.waits)
        return value

    Stepper.update = watched


def experiment(name):
    waits.clear()
    return tiny.losses(name, "gpu", evaluate=True), tiny.losses(name), waits


def estimators(device):
    waits.clear()
    X = np.random.default_rng(0).normal(size=(60, 4))
    views, common = [X, X**3, X + 1], {"device": device, "random_state": 0}
    mrf = GatedMRF(steps=11, pooling="learnt", **common).fit(X)
    vae = MultiViewVAE(max_steps=12, posterior="mopoe", **common)
    vae.fit(views, X[:, 0] > 0)
    return mrf.transform(X), vae.transform(views), waits


def regression(mistake):
    """Eight steps on the device. Gives the waits, or the error."""
    waits.clear()
    model, x = nn.Linear(2, 1).to("pretend:0"), torch.ones(8, 2)
    there, stream = x.to("pretend:0"), iter([1, 1, torch.nan])
    batch = {
        "left on the host": lambda _: x,
        "sent at each step": lambda _: x.to("pretend:0"),
        "read at each step": lambda _: there / there.sum().item(),
        "NaN": lambda step: there * (torch.nan if step == 4 else 1),
        "NaN from a stream": lambda _: there * next(stream, 1),
    }[mistake]
    try:
        train(model, batch, lambda x: model(x).sum(), amsgrad(model, 0.1), 8)
    except (RuntimeError, DivergenceError) as error:
        return f"{error} Finite: {model.weight.isfinite().all().item()}"
    return f"{len(waits)} wait"
