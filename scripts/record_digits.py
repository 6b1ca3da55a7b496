"""Make the recorded runs of Part I again, in book/results/.

    python scripts/record_digits.py [table] [sweep] [collapse]

Each run resumes from runs/record/. Empty that folder after a change to the
library, or the old weights are evaluated again.
"""

import sys
from dataclasses import replace
from typing import Any

from recording import RESULTS, SEEDS, folder, require_real

from mvtut.display.digits import reconstruction_figure
from mvtut.display.figures import png
from mvtut.experiments import digits
from mvtut.experiments.digit_settings import Settings, settings_for, swaps_at
from mvtut.experiments.runs import write_json


def sweep() -> dict[str, Settings]:
    return {
        str(rate): settings_for(transitions=swaps_at(rate), judge_steps=0)
        for rate in (0.0, 0.15, 0.3, 0.45, 0.6)
    }


def collapse() -> dict[str, Settings]:
    """From the paper's recipe to the short one, keeping each change."""
    common: dict[str, Any] = {
        "methods": ("robust",),
        "judge_steps": 0,
        "held_out": "validation",
    }
    now = settings_for(recipe="paper", **common)
    stages = {"paper's recipe": now}
    now = replace(now, optimisation=replace(now.optimisation, k=1))
    stages["K = 1"] = now
    changes: dict[str, dict[str, Any]] = {
        "Bernoulli MNIST": {"mnist_likelihood": "bernoulli"},
        "standardised SVHN": {"standardise": True},
        "careful start": {"careful_start": True},
    }
    for name, change in changes.items():
        stages[name] = now = replace(now, design=replace(now.design, **change))
    return stages | {"short recipe": settings_for(**common)}


STUDIES = {
    "table": {"laptop": settings_for("laptop")},
    "sweep": sweep(),
    "collapse": collapse(),
}


def without_bulk(value: Any) -> Any:
    """Only the table's own confusion matrices and curves are drawn."""
    if not isinstance(value, dict):
        return value
    bulk = "confusion", "curve"
    return {k: without_bulk(v) for k, v in value.items() if k not in bulk}


def draw_mismatches(outcome: digits.Outcome) -> None:
    for view, example in digits.mismatches(outcome).items():
        figure = png(reconstruction_figure(example))
        (RESULTS / f"digits-swapped-{view}.png").write_bytes(figure)


def main(studies: list[str]) -> None:
    data = digits.load_digits()
    require_real(*data)
    for study in studies:
        recorded: dict[str, list[Any]] = {name: [] for name in STUDIES[study]}
        for seed in SEEDS:
            for index, (name, settings) in enumerate(STUDIES[study].items()):
                out = folder(f"{study}-{index}", seed)
                outcome = digits.run(settings, seed, "auto", out, data, False)
                results = outcome.results
                if study == "table" and seed == 0:
                    draw_mismatches(outcome)
                recorded[name].append(
                    results if study == "table" else without_bulk(results)
                )
                averages = [m["average"] for m in results["metrics"].values()]
                print(study, name, "seed", seed, averages, flush=True)
        write_json(RESULTS / f"digits-{study}.json", recorded)


if __name__ == "__main__":
    main(sys.argv[1:] or list(STUDIES))
