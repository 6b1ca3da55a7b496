"""What a run on speech does at each scale."""

from dataclasses import dataclass
from typing import Any, Literal

from mvtut.errors import require_choice
from mvtut.experiments.runs import check_settings
from mvtut.speech.network import Design

SCALES: dict[str, dict[str, Any]] = {
    "quick": {
        "design": Design(128, 128, 128, (256,)),
        "stretches": (0.92, 1.0, 1.08),
        "pretraining_steps": 300,
        "steps": 2_400,
    },
    "laptop": {
        "design": Design(384, 256, 256, (256, 256)),
        "stretches": (0.88, 0.92, 0.96, 1.0, 1.04, 1.08, 1.12),
        "pretraining_steps": 1_000,
        "steps": 3_500,
    },
    "paper": {
        "design": Design(384, 1024, 512, (2048,) * 7),
        "stretches": (1.0,),
        "pretraining_steps": 200_000,
        "steps": 200_000,
    },
}
NETWORKS = "deep", "random", "grbm"


@dataclass(frozen=True)
class Settings:
    """Get one from `settings_for`; vary it with `dataclasses.replace`."""

    scale: str
    design: Design
    stretches: tuple[float, ...]  # of the frequencies: a copy of the data each
    pretraining_steps: int  # for each layer
    steps: int  # of fine-tuning
    networks: tuple[str, ...] = NETWORKS
    test_set: Literal["core", "complete"] = "core"  # of a licensed TIMIT
    held_out: Literal["test", "validation"] = "test"

    def __post_init__(self) -> None:
        check_settings(self)
        require_choice("test set", self.test_set, ("core", "complete"))
        for name in self.networks:
            require_choice("network", name, NETWORKS)


def settings_for(scale: str = "quick", **changes: Any) -> Settings:
    """A scale's settings, with `changes` to any of their fields."""
    require_choice("scale", scale, SCALES)
    return Settings(scale, **(SCALES[scale] | changes))
