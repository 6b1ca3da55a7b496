"""Train a 784×512 RBM on binarised MNIST, beside scikit-learn's.

The peer gets three passes over the data at its best setting on validation
digits. mvtut, at its defaults, gets as many steps as it needs to pass that
validation likelihood. Both are then scored on the test digits.
"""

import itertools
import math
import sys
import time
from typing import Any

import torch
from sklearn.neural_network import BernoulliRBM
from torch import Tensor

from mvtut.data.mnist import load_mnist
from mvtut.devices import Precision, seeded
from mvtut.energy import BinaryRBM, fit, log_partition

HIDDEN, PASSES = 512, 3
Result = dict[str, Any]


def rbm_contests() -> dict[str, dict[str, Result]]:
    data = load_mnist()
    tuning = data.for_tuning()
    train, validation, test = (
        (split.images.flatten(1) > 127).float()
        for split in (tuning.train, tuning.test, data.test)
    )

    @torch.no_grad()
    def scored(model: BinaryRBM, seconds: float, **facts: Any) -> Result:
        log_z = log_partition(model, train, steps=2000, chains=64)

        def log_likelihood(x: Tensor) -> float:
            return -model.free_energy(x).mean().item() - log_z.value

        result = facts | {
            "ms": 1e3 * seconds,
            "validation": log_likelihood(validation),
            "test": log_likelihood(test),
            "error": log_z.error,
            "data": data.name,
        }
        print("rbm", result, flush=True)
        return result

    def theirs(rate: float, batch_size: int) -> Result:
        rbm = BernoulliRBM(
            HIDDEN,
            learning_rate=rate,
            batch_size=batch_size,
            n_iter=PASSES,
            random_state=0,
        )
        start = time.perf_counter()
        rbm.fit(train.numpy())
        seconds = time.perf_counter() - start
        model = BinaryRBM(784, HIDDEN)
        weights = {
            "bias": rbm.intercept_visible_,
            "mean.bias": rbm.intercept_hidden_,
            "mean.filters.weight": rbm.components_,
        }
        model.load_state_dict({k: torch.tensor(v) for k, v in weights.items()})
        steps = PASSES * math.ceil(len(train) / batch_size)
        return scored(model, seconds, steps=steps, rate=rate, batch=batch_size)

    def ours(steps: int, precision: Precision = "auto") -> Result:
        start = time.perf_counter()
        with seeded(0):
            model = BinaryRBM(784, HIDDEN, train.mean(0))
        fit(model, train, steps, precision=precision, progress=None)
        return scored(model, time.perf_counter() - start, steps=steps)

    grid = [(0.02, 128), (0.05, 128), (0.1, 128), (0.02, 32), (0.05, 32)]
    tried = list(itertools.starmap(theirs, grid))
    best = max(tried, key=lambda result: result["validation"])
    for steps in 100, 200, 400, 800, 1600, 3200:
        matched = ours(steps)
        margin = math.hypot(matched["error"], best["error"])
        if matched["validation"] >= best["validation"] + margin:
            break
    else:
        sys.exit("mvtut's RBM did not reach scikit-learn's likelihood.")

    plain = ours(steps, "float32")

    def per_step(result: Result) -> Result:
        return {"ms": result["ms"] / result["steps"]}

    return {
        "rbm": {
            "scikit-learn": best,
            "mvtut, float32": plain,
            "mvtut": matched,
        },
        "rbm_step": {
            "scikit-learn": per_step(tried[1]),  # at our batch size
            "mvtut, float32": per_step(plain),
            "mvtut": per_step(matched),
        },
    }
