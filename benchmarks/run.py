"""Time everything, on an idle machine. Name parts to run only those.

    python benchmarks/run.py [latest] [features] [chapters]

Each part writes the JSON file of its name here. The name of one contest, such
as hmc_small, renews just that contest in latest.json.
"""

import sys

import chapters
import contests
import features
from measure import HERE

from mvtut import __version__
from mvtut.devices import CPU, describe_hardware
from mvtut.errors import require_choice
from mvtut.experiments.runs import read_json, write_json

PARTS = {"latest": contests, "features": features, "chapters": chapters}

if __name__ == "__main__":
    for name in sys.argv[1:]:
        require_choice("part", name, [*PARTS, *contests.CONTESTS])
    for name in sys.argv[1:] or PARTS:
        path = HERE / f"{name if name in PARTS else 'latest'}.json"
        facts = {"version": __version__, "hardware": describe_hardware(CPU)}
        if name in PARTS:
            write_json(path, facts | PARTS[name].measure())
        else:
            write_json(path, contests.again(name, read_json(path)))
