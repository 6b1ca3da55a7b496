"""Generative models that survive bad input."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mvtut.errors import InputError, require_choice

if TYPE_CHECKING:
    from mvtut.energy.estimator import GatedMRF
    from mvtut.multiview.estimator import MultiViewVAE

__version__ = "0.1.0"
__all__ = ["GatedMRF", "MultiViewVAE", "load", "pretrained"]

# Each class that can save itself, under the kind of its files.
_HOMES = {
    "GatedMRF": "mvtut.energy.estimator",
    "MultiViewVAE": "mvtut.multiview.estimator",
    "FaceModel": "mvtut.faces.model",
    "ImageModel": "mvtut.images.model",
}
PRETRAINED = "faces", "images"


def __getattr__(name: str) -> Any:
    # PyTorch takes seconds to import, and `mvtut --help` does not need it.
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'mvtut' has no attribute '{name}'")


def load(path: str | Path) -> Any:
    """Open a model that its `save` method wrote."""
    kind = import_module("mvtut.checkpoint").kind_of(path)
    if kind not in _HOMES:
        raise InputError(
            f"{path} is a {kind} file, not one of: {', '.join(_HOMES)}."
        )
    return __getattr__(kind).load(path)


def pretrained(name: str) -> Any:
    """A model that comes with mvtut. Its card is beside it, in weights/."""
    require_choice("pretrained model", name, PRETRAINED)
    return load(Path(__file__).parent / "weights" / f"{name}.safetensors")
