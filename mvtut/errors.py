"""Errors whose message alone tells the user what to change."""

from collections.abc import Collection


class MvtutError(Exception):
    """The command line prints these without a traceback."""


class InputError(MvtutError, ValueError):
    """A file, an array or a setting cannot be used."""


class DivergenceError(MvtutError, FloatingPointError):
    """Training met a NaN or an infinity."""


def require_choice(what: str, name: object, known: Collection[str]) -> None:
    if not isinstance(name, str) or name not in known:
        raise InputError(
            f"There is no {what} '{name}'. Choose from: {', '.join(known)}."
        )
