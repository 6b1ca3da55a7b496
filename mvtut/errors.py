"""Errors whose message alone tells the user what to change."""


class MvtutError(Exception):
    """The command line prints these without a traceback."""


class InputError(MvtutError, ValueError):
    """A file, an array or a setting cannot be used."""


class DivergenceError(MvtutError, FloatingPointError):
    """Training met a NaN or an infinity."""
