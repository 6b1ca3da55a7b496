"""What a run on faces does at each scale."""

from dataclasses import dataclass
from typing import Any, Literal

from mvtut.errors import require_choice
from mvtut.experiments.runs import check_settings
from mvtut.faces.model import Design

SCALES: dict[str, dict[str, Any]] = {
    "quick": {
        "design": Design(8, 24, 8, (128, 128, 128, 128), 16),
        "steps": 400,
        "rbm_steps": 200,
        "refiner_steps": 1_000,
        "test_faces": 64,
        "labels": (100, 500),
        "few_labels": 500,
        "test_expressions": 200,
    },
    "laptop": {
        "design": Design(8, 64, 16, (512, 512, 256, 128), 32),
        "steps": 3_000,
        "rbm_steps": 1_500,
        "refiner_steps": 36_000,
    },
    "paper": {
        "design": Design(16, 32, 9, (4096, 1024, 1024, 128), 64),
        "steps": 100_000,
        "rbm_steps": 50_000,
        "refiner_steps": 100_000,
    },
}


@dataclass(frozen=True)
class Settings:
    """Get one from `settings_for`; vary it with `dataclasses.replace`."""

    scale: str
    design: Design
    steps: int  # of the gated MRF
    rbm_steps: int  # for each RBM
    refiner_steps: int
    test_faces: int | None = None  # None: all
    test_expressions: int | None = None
    labels: tuple[int | None, ...] = (250, 1_000, 4_000, None)
    few_labels: int = 4_000  # for all five methods: as many as TFD has
    held_out: Literal["test", "validation"] = "test"

    def __post_init__(self) -> None:
        check_settings(self)


def settings_for(scale: str = "quick", **changes: Any) -> Settings:
    """A scale's settings, with `changes` to any of their fields."""
    require_choice("scale", scale, SCALES)
    return Settings(scale, **(SCALES[scale] | changes))
