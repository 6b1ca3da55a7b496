"""Time everything, on an idle machine. Name parts to run only those.

    python benchmarks/run.py [latest] [features] [chapters]

Each part writes the JSON file of its name here.
"""

import sys

import chapters
import contests
import features
from measure import HERE

from mvtut import __version__
from mvtut.devices import CPU, describe_hardware
from mvtut.errors import require_choice
from mvtut.experiments.runs import write_json

PARTS = {"latest": contests, "features": features, "chapters": chapters}

if __name__ == "__main__":
    for name in sys.argv[1:]:
        require_choice("part", name, PARTS)
    for name in sys.argv[1:] or PARTS:
        facts = {"version": __version__, "hardware": describe_hardware(CPU)}
        write_json(HERE / f"{name}.json", facts | PARTS[name].measure())
