"""What a run on whole images does at each scale."""

from dataclasses import dataclass
from typing import Any, Literal

from mvtut.errors import require_choice
from mvtut.experiments.runs import check_settings
from mvtut.images.model import Design

SCALES: dict[str, dict[str, Any]] = {
    "quick": {
        "design": Design((0, 4), 64, 8, (32, 32), 24),
        "steps": 400,
        "rbm_steps": 200,
        "refiner_steps": 600,
        "samples": 2,
        "test_images": 4,
    },
    "laptop": {
        "design": Design((0, 2, 4, 6), 64, 16, (128, 64), 48),
        "steps": 4_000,
        "rbm_steps": 1_500,
        "refiner_steps": 8_000,
        "samples": 8,
    },
    "paper": {
        "design": Design((0, 2, 4, 6), 64, 16, (512, 256), 96),
        "steps": 200_000,
        "rbm_steps": 100_000,
        "refiner_steps": 200_000,
        "samples": 32,
        "crop": 96,
    },
}


@dataclass(frozen=True)
class Settings:
    """Get one from `settings_for`; vary it with `dataclasses.replace`."""

    scale: str
    design: Design
    steps: int  # of the gated MRF; its smaller rivals get a quarter
    rbm_steps: int
    refiner_steps: int
    samples: int  # of each model
    test_images: int | None = None  # None: all
    crop: int = 32  # the side of the first stage's training images
    held_out: Literal["test", "validation"] = "test"

    def __post_init__(self) -> None:
        check_settings(self)


def settings_for(scale: str = "quick", **changes: Any) -> Settings:
    """A scale's settings, with `changes` to any of their fields."""
    require_choice("scale", scale, SCALES)
    return Settings(scale, **(SCALES[scale] | changes))
