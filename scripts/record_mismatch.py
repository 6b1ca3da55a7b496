"""Make the recorded runs beyond the paper again, in book/results/.

    python scripts/record_mismatch.py [best] [ablation]

Each run resumes from runs/record/. Empty that folder after a change to the
library, or the old weights are evaluated again.
"""

import sys
from dataclasses import asdict, replace
from typing import Any

from recording import RESULTS, SEEDS, folder, require_real

from mvtut.devices import CPU
from mvtut.experiments import digits, mismatch, runs
from mvtut.experiments.digit_settings import settings_for
from mvtut.multiview.best import Variant
from mvtut.multiview.posteriors import POSTERIORS

START = Variant(True, False, "moe", partners=0, alarm=False, agreement=False)
CHANGES: dict[str, dict[str, Any]] = {
    "MMVAE, robust": {},
    "no SVHN decoder": {"svhn_decoder": False},
    "deeper encoders": {"deep": True},
    "cross-view encoder": {"posterior": "cross"},
    "another digit as target": {"partners": 1},
    "eight of them": {"partners": 8},
    "alarm": {"alarm": True},
    "agreement": {"agreement": True},
}


def ablation() -> dict[str, Variant]:
    """Each change kept in turn, then every posterior and objective."""
    variants, now = {}, START
    for name, change in CHANGES.items():
        variants[name] = now = replace(now, **change)
    for posterior in POSTERIORS:
        for objective in "usual", "robust":
            variants[f"{posterior}, {objective}"] = replace(
                variants["eight of them"],
                posterior=posterior,
                objective=objective,
            )
    return variants | {"trained on random swaps": now}


STUDIES = {
    "best": (settings_for("laptop"), digits.BEYOND),
    "ablation": (
        settings_for(steps=250, test_per_class=3_000, probe_size=6_000),
        ablation(),
    ),
}


def record(study: str, data: digits.Digits, seed: int) -> dict[str, Any]:
    settings, variants = STUDIES[study]
    train, test = digits.make_pairs(data, settings, seed)
    metrics, seconds = {}, 0.0
    for name, variant in variants.items():
        pairs, tag = train, "-".join(map(str, asdict(variant).values()))
        if "random" in name:
            pairs, tag = (
                train.corrupt(mismatch.random_swaps(0.15), seed),
                "random",
            )
        path = runs.checkpoint_path(folder(study, seed), tag)
        reader, history = mismatch.train_reader(
            variant, pairs, settings, seed, CPU, path
        )
        shifts = mismatch.SHIFTS if variant.agreement else {}
        metrics[name] = mismatch.assess(reader, pairs, test, settings, shifts)
        metrics[name]["seconds"] = history.seconds
        seconds += history.seconds
        print(study, seed, name, metrics[name]["average"], flush=True)
    sets = dict(zip(digits.VIEWS, data, strict=True))
    return runs.identify(sets, settings, seed) | runs.conclude(
        CPU, seconds, metrics
    )


def main(studies: list[str]) -> None:
    data = digits.load_digits()
    require_real(*data)
    for study in studies:
        recorded = [record(study, data, seed) for seed in SEEDS]
        runs.write_json(RESULTS / f"mismatch-{study}.json", {"runs": recorded})


if __name__ == "__main__":
    main(sys.argv[1:] or list(STUDIES))
