"""Training time to 0.85 accuracy on mismatched pairs, beside MultiVae.

Both train on the same corrupted pairs, and get the same SVMs, fitted on
corrupted pairs. Accuracy is on validation images. MultiVae's MMVAE cannot take
a separate target, so it is the paper's CM2.
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from measure import call
from numpy.typing import NDArray

from mvtut.experiments import digits
from mvtut.experiments.digit_settings import settings_for
from mvtut.multiview.evaluation import latents
from mvtut.multiview.probes import PairwiseSVM

GOAL, PATIENCE = 0.85, (1, 2, 4, 8, 16, 30)  # the peer's times, over ours
PEERS = {
    "MultiVae, the paper's recipe": ("paper", 30),
    "MultiVae, the same with K = 1": ("paper", 1),
    "MultiVae, with our short recipe": ("short", 1),
}


def race(peer: Path) -> dict[str, Any]:
    mnist, svhn = (d.for_tuning() for d in digits.load_digits())
    settings = settings_for()
    train, test = digits.make_pairs((mnist, svhn), settings)
    probe, test = train[:9_000], test[:9_000]
    images = {
        f"{part}_{view}": x
        for part, pairs in (("probe", probe), ("test", test))
        for view, x in zip(digits.VIEWS, pairs.inputs(), strict=True)
    }

    def accuracy(z: dict[str, NDArray]) -> float:
        opinions = sum(
            PairwiseSVM()
            .fit(z[f"probe_{view}"], probe.labels)
            .predict_proba(z[f"test_{view}"])
            for view in digits.VIEWS
        )
        return float((np.argmax(opinions, 1) == test.labels).mean())

    for steps in 25, 50, 75, 100, 150, 200, 300, 500, 1000:
        short = replace(settings, steps=steps)
        model, history = digits.train_method("robust", train, short, 0, "cpu")
        z = {
            name: latents(model, name.endswith("svhn"), x)
            for name, x in images.items()
        }
        ours = {"seconds": history.seconds, "accuracy": accuracy(z)}
        if ours["accuracy"] >= GOAL:
            break
    results = {"mvtut": ours | {"steps": steps}}

    with TemporaryDirectory() as folder:
        arrays: Any = images | {
            "train_mnist": train.views[0] / 255,
            "train_svhn": train.views[1].contiguous() / 255,
            "rows": train.shown,
        }
        np.savez(Path(folder, "pairs.npz"), **arrays)
        times = [n * ours["seconds"] for n in PATIENCE]
        for name, recipe in PEERS.items():
            marks = call(peer, "multivae_race", folder, *recipe, times)
            for index, mark in enumerate(marks):
                z = np.load(Path(folder, f"latents{index}.npz"))
                results[name] = {"seconds": mark, "accuracy": accuracy(z)}
                if results[name]["accuracy"] >= GOAL:
                    break
    print(results)
    return {"goal": GOAL, "data": f"{mnist} and {svhn}", "runs": results}
