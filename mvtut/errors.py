"""Errors whose message alone tells the user what to change."""

from collections.abc import Collection
from numbers import Integral


class MvtutError(Exception):
    """The command line prints these without a traceback."""


class InputError(MvtutError, ValueError):
    """A file, an array or a setting cannot be used."""


class WriteError(MvtutError, OSError):
    """A file could not be written. Any older one of its name is whole."""


class DivergenceError(MvtutError, FloatingPointError):
    """Training met a NaN or an infinity."""


def require_choice(what: str, name: object, known: Collection[str]) -> None:
    if not isinstance(name, str) or name not in known:
        raise InputError(
            f"There is no {what} '{name}'. Choose from: {', '.join(known)}."
        )


def require_count(what: str, value: object) -> None:
    if not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{what} a whole number from 1 up, not {value!r}.")
