"""Run an experiment once whole, and once through twenty SIGKILLs.

    python killing.py NAME FOLDER

Each attempt is a fork of this process, which saves importing PyTorch again.
"""

import os
import random
import signal
import sys
import traceback
from pathlib import Path

import tiny
import torch

from mvtut.experiments import speech
from mvtut.faces.gaussian import PixelGaussian
from mvtut.stepping import Stepper
from mvtut.training import train


def attempt(name, out, at_moment):
    """In a child, which calls `at_moment` wherever it could die."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    update, rename, steps = Stepper.update, Path.replace, {}

    def stepping(self, step, careful):
        value = update(self, step, careful)
        if self.path:
            steps[self.path] = step
            at_moment(f"{self.path.name} {step} stepped", None)
        return value

    def renaming(partial, path):
        moment = f"{path.name} {steps.get(path)}"
        at_moment(f"{moment} half-written", partial)
        rename(partial, path)
        at_moment(f"{moment} written", None)

    Stepper.update, Path.replace = stepping, renaming
    try:
        tiny.run(name, out=out)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def once(function):
    """For slow preparations that are the same in every attempt."""
    results = []

    def remembered(*arguments):
        if not results:
            results.append(function(*arguments))
        return results[0]

    return remembered


def main(name, folder):
    torch.set_num_threads(1)  # a thread pool does not survive a fork
    tiny.shrink()
    train.__kwdefaults__["save_every"] = 0
    torch.optim.SGD([torch.zeros(1)])  # the first optimiser imports much
    data = tiny.data(name)
    PixelGaussian.fit, speech.align = map(
        once, (PixelGaussian.fit, speech.align)
    )
    PixelGaussian.to = lambda self, _: self
    if name == "faces":
        _ = PixelGaussian.fit([data[0].train.images[:, 0]], [1.0]).covariance
    if name == "speech":
        speech.align(data.train, 0)

    with (folder / "moments").open("w", buffering=1) as log:
        status = attempt(
            name, folder / "whole", lambda m, _: print(m, file=log)
        )
    assert status == 0
    moments = (folder / "moments").read_text().splitlines()
    for index in sorted(random.Random(name).sample(range(len(moments)), 20)):

        def die(moment, partial, fatal=moments[index]):
            if moment == fatal:
                if partial:
                    os.truncate(partial, partial.stat().st_size // 2)
                os.kill(os.getpid(), signal.SIGKILL)

        assert attempt(name, folder / "killed", die) == -signal.SIGKILL
        print(moments[index], flush=True)
    assert attempt(name, folder / "killed", lambda *_: None) == 0


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
