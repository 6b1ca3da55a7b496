"""Generative models that survive bad input."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mvtut.energy.estimator import GatedMRF

__version__ = "0.1.0"
__all__ = ["GatedMRF", "load"]


def __getattr__(name: str) -> Any:
    # PyTorch takes seconds to import, and `mvtut --help` does not need it.
    if name == "GatedMRF":
        return import_module("mvtut.energy.estimator").GatedMRF
    raise AttributeError(f"module 'mvtut' has no attribute '{name}'")


def load(path: str | Path) -> "GatedMRF":
    """Open an estimator that its `save` method wrote."""
    return __getattr__("GatedMRF").load(path)
