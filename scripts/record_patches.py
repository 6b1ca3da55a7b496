"""Make the recorded runs of Part II again, in book/results/.

Each run resumes from runs/record/. Empty that folder after a change to the
library, or the old weights are evaluated again.
"""

from recording import RESULTS, SEEDS, folder, require_real

from mvtut import checkpoint
from mvtut.experiments import patches
from mvtut.experiments.patch_settings import settings_for
from mvtut.experiments.runs import write_json

FILTERS = "mcrbm/precision", "mcrbm/mean", "map/precision"


def main() -> None:
    data = patches.load_bsds500()
    require_real(data)
    recorded = []
    for seed in SEEDS:
        out = folder("patches", seed)
        outcome = patches.run(settings_for("laptop"), seed, out=out, data=data)
        recorded.append(outcome.results)
        print("seed", seed, outcome.results["metrics"], flush=True)
        if seed == 0:
            filters = {name: outcome.pictures[name].half() for name in FILTERS}
            path = RESULTS / "patches-filters.safetensors"
            checkpoint.save(path, "pictures", filters, {"seed": seed})
    write_json(RESULTS / "patches-table.json", {"laptop": recorded})


if __name__ == "__main__":
    main()
