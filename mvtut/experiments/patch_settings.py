"""What a run on natural image patches does at each scale."""

from dataclasses import dataclass, field
from typing import Any, Literal

from mvtut.energy import Learning
from mvtut.errors import require_choice
from mvtut.experiments.runs import check_settings

# The models whose likelihoods are compared: each one's kind and pooling.
MODELS = {
    "grbm": ("grbm", "identity"),
    "crbm": ("crbm", "identity"),
    "mcrbm": ("mcrbm", "identity"),
    "mcrbm-normalised": ("mcrbm-normalised", "identity"),
    "pot": ("pot", "identity"),
    "mpot": ("mpot", "identity"),
    "mpot-topographic": ("mpot", "topographic"),
}


@dataclass(frozen=True)
class Size:
    colour: bool
    components: int
    filters: int
    means: int


AUTHORS = Size(colour=True, components=105, filters=256, means=100)

SCALES: dict[str, dict[str, Any]] = {
    "quick": {
        "compared": Size(False, 48, 64, 48),
        "mapped": Size(True, 48, 64, 32),
        "steps": 1_500,
        "patches": 40_000,
        "ais_steps": 100,
    },
    "laptop": {
        "compared": Size(False, 64, 100, 64),
        "mapped": AUTHORS,
        "steps": 8_000,
        "patches": 200_000,
        "ais_steps": 500,
    },
    "paper": {
        "compared": AUTHORS,
        "mapped": AUTHORS,
        "steps": 200_000,
        "patches": 500_000,
        "ais_steps": 20_000,
    },
}


@dataclass(frozen=True)
class Settings:
    """Get one from `settings_for`; vary it with `dataclasses.replace`."""

    scale: str
    compared: Size  # of each model in the likelihood table
    mapped: Size  # of the normalised mcRBM behind the topographic map
    steps: int  # for each model
    patches: int  # to train on; a quarter as many are held out
    ais_steps: int
    ais_chains: int = 1_024
    side: int = 16
    models: tuple[str, ...] = tuple(MODELS)
    learning: Learning = field(default_factory=Learning)
    held_out: Literal["test", "validation"] = "test"

    def __post_init__(self) -> None:
        check_settings(self)
        for name in self.models:
            require_choice("model", name, MODELS)


def settings_for(scale: str = "quick", **changes: Any) -> Settings:
    """A scale's settings, with `changes` to any of their fields."""
    require_choice("scale", scale, SCALES)
    return Settings(scale, **(SCALES[scale] | changes))
