"""What the scripts that write book/results/ share."""

import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
RESULTS, WEIGHTS = ROOT / "book" / "results", ROOT / "mvtut" / "weights"
SEEDS = 0, 1, 2


def folder(name: str, seed: int) -> Path:
    """Where a recorded run keeps its checkpoints."""
    return ROOT / "runs" / "record" / f"{name}-{seed}"


def require_real(*sets: Any) -> None:
    if any(data is None or data.stand_in for data in sets):
        sys.exit("Recorded runs need the real data. See `mvtut data`.")
