"""Record `MultiViewVAE` beside its baselines, on data it was not tuned on.

    python scripts/record_tables.py MFEAT_FOLDER

The folder holds UCI's Multiple Features as mfeat-*.csv, each with a header
and the label last, as in the mvlearn package.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from recording import RESULTS, SEEDS
from sklearn.datasets import load_breast_cancer, load_digits

from mvtut.devices import CPU, describe_hardware
from mvtut.experiments.runs import write_json
from mvtut.experiments.tables import compare


def data_sets(mfeat: Path) -> dict[str, Any]:
    tables = [
        np.loadtxt(mfeat / f"mfeat-{name}.csv", delimiter=",", skiprows=1)
        for name in ("fou", "fac", "kar")
    ]
    cells, malignant = load_breast_cancer(return_X_y=True)
    pixels, digit = load_digits(return_X_y=True)
    return {
        "Multiple Features": ([t[:, :-1] for t in tables], tables[0][:, -1]),
        "breast cancer": (np.split(cells, 3, 1), malignant),
        "optical digits": (np.split(pixels, [24, 40], 1), digit),
    }


def main(mfeat: Path) -> None:
    results: dict[str, Any] = {}
    for name, (views, labels) in data_sets(mfeat).items():
        results[name] = {"rows": len(labels)} | {
            kind: [compare(views, labels, seed, dirt) for seed in SEEDS]
            for kind, dirt in (("clean", 0.0), ("dirty", 0.2))
        }
        print(name, results[name], flush=True)
    write_json(
        RESULTS / "tables.json",
        {"hardware": describe_hardware(CPU), "sets": results},
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
