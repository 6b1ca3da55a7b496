"""Does the resampled gradient learn as well as the dense one, step for step?

For one seed, both start from the same weights and see the same batches. No
pair is seen twice. A small batch is the harder case for the noisier gradient.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from recording import RESULTS, require_real

from mvtut.experiments import digits
from mvtut.experiments.digit_settings import settings_for
from mvtut.experiments.runs import write_json
from mvtut.multiview.objectives import Gradient

STEPS, BATCH_SIZE, WINDOW = 500, 32, 25
GRADIENTS: tuple[Gradient, ...] = ("dense", "resampled")


def main() -> None:
    data = digits.load_digits()
    require_real(*data)
    paper = settings_for(recipe="paper", steps=STEPS)
    curves: dict[str, list[Any]] = {gradient: [] for gradient in GRADIENTS}
    for seed in range(3):
        pairs, _ = digits.make_pairs(data, paper, seed)
        for gradient in GRADIENTS:
            how = replace(
                paper.optimisation, batch_size=BATCH_SIZE, gradient=gradient
            )
            settings = replace(paper, optimisation=how)
            _, history = digits.train_method("robust", pairs, settings, seed)
            curve = -np.reshape(history.loss, (-1, WINDOW)).mean(1)
            curves[gradient].append(curve.round(2).tolist())
            print(gradient, "seed", seed, f"{curve[-1]:.1f}", flush=True)
    write_json(
        RESULTS / "gradients.json",
        {
            "data": [str(d) for d in data],
            "batch_size": BATCH_SIZE,
            "steps": list(range(WINDOW, STEPS + 1, WINDOW)),
            "bound": curves,
        },
    )


if __name__ == "__main__":
    main()
