"""What the scikit-learn estimators share."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from mvtut.errors import InputError


def draw_seed(random_state: int | np.random.RandomState | None) -> int:
    if isinstance(random_state, int) and not 0 <= random_state < 2**32:
        raise InputError(
            f"The seed must be from 0 to 2³² - 1, not {random_state}."
        )
    return int(check_random_state(random_state).randint(2**31 - 1))


def storable(params: Mapping[str, Any]) -> dict[str, Any]:
    """An estimator's parameters as JSON values."""
    plain = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in params.items()
    }
    if isinstance(plain["random_state"], np.random.RandomState):
        plain["random_state"] = None
    return plain | {"device": str(plain["device"])}
