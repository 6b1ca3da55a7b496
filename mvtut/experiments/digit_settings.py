"""What a MNIST–SVHN run does at each scale."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from mvtut.errors import InputError, require_choice
from mvtut.experiments.runs import check_settings, read_json
from mvtut.multiview.fitting import METHODS, Method, Optimisation
from mvtut.multiview.pairs import swap_matrix, transition_table
from mvtut.multiview.recipes import RECIPES, Design

Matrices = list[list[list[float]]]  # one for each view

# An assumption: the paper's text names these classes, and of the swaps
# only 2 → 3.
SWAPS = [(2, 3), (5, 8)], [(1, 7), (0, 9)]

SCALES: dict[str, dict[str, Any]] = {
    "quick": {"steps": 500, "judge_steps": 300, "likelihood_size": 128},
    "laptop": {"steps": 3_000, "judge_steps": 1_500, "likelihood_size": 512},
    "paper": {
        "steps": 30 * (1_350_000 // 128),  # 30 epochs
        "judge_steps": 10_000,
        "likelihood_size": 2_048,
    },
}


@dataclass(frozen=True)
class Settings:
    """Get one from `settings_for`; vary it with `dataclasses.replace`."""

    scale: str
    recipe: str
    design: Design
    optimisation: Optimisation
    transitions: Matrices
    steps: int  # for each method
    judge_steps: int  # 0 leaves out coherence and log-likelihood
    likelihood_size: int  # test pairs, and importance samples of each
    methods: tuple[Method, ...] = METHODS
    train_per_class: int = 135_000
    test_per_class: int = 25_500
    probe_size: int = 27_000
    held_out: Literal["test", "validation"] = "test"

    def __post_init__(self) -> None:
        check_settings(self)
        tables = [
            transition_table(matrix, 10, m).tolist()
            for m, matrix in enumerate(self.transitions)
        ]
        object.__setattr__(self, "transitions", tables)

    @property
    def affected(self) -> NDArray:
        """For each class, whether either of its views can be swapped."""
        return np.diagonal(self.transitions, axis1=1, axis2=2).min(0) < 1


def swaps_at(rate: float) -> Matrices:
    """MNIST's 2↔3 and 5↔8, and SVHN's 1↔7 and 0↔9, each at `rate`."""
    return [swap_matrix(swaps, rate).tolist() for swaps in SWAPS]


def settings_for(
    scale: str = "quick", recipe: str | None = None, **changes: Any
) -> Settings:
    """A scale's settings, with `changes` to any of their fields.

    >>> settings_for("paper").optimisation.k, settings_for("paper").steps
    (30, 316380)
    """
    recipe = recipe or ("paper" if scale == "paper" else "short")
    require_choice("scale", scale, SCALES)
    require_choice("recipe", recipe, RECIPES)
    how = RECIPES[recipe].optimisation
    defaults: dict[str, Any] = SCALES[scale] | {
        "design": RECIPES[recipe].design,
        "optimisation": replace(how, batch_size=64)
        if scale == "quick"
        else how,
        "transitions": swaps_at(0.3),
    }
    return Settings(scale, recipe, **(defaults | changes))


def read_transitions(path: Path) -> list[Any]:
    """From JSON with a 10×10 matrix under "mnist", "svhn" or both."""
    if path.stat().st_size > 1_000_000:
        raise InputError(f"{path} is over 1 MB: too large for two matrices.")
    content = read_json(path)
    if isinstance(content, dict):
        matrices = {name.lower(): rows for name, rows in content.items()}
        if matrices and matrices.keys() <= {"mnist", "svhn"}:
            return [matrices.get("mnist"), matrices.get("svhn")]
    raise InputError(
        f'{path} must look like {{"mnist": [[...], ...], "svhn": [[...], '
        "...]}: a 10×10 matrix for one view or both, and no other key."
    )
