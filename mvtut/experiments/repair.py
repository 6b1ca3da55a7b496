"""`mvtut inpaint`: from a picture and a mask to a repaired picture."""

from pathlib import Path
from typing import Any

import numpy as np

import mvtut
from mvtut.data import pictures
from mvtut.errors import InputError
from mvtut.masks import OCCLUSIONS, UNSEEN, occlusion


def open_model(name: str) -> Any:
    """A shipped model, or one that `mvtut run` wrote."""
    if name in mvtut.PRETRAINED or not Path(name).exists():
        return mvtut.pretrained(name)
    model = mvtut.load(name)
    if not hasattr(model, "repair"):
        raise InputError(f"{name} is not a model of pictures.")
    return model


def repair_file(image: Path, mask: str, out: Path, model: Any) -> int:
    """Write `image` with the mask filled in. Returns the pixels filled."""
    pictures.output_format(out)
    picture = pictures.read_picture(image)
    height, width, _ = picture.colour.shape
    if mask.lower() in (*OCCLUSIONS, *UNSEEN):
        hole = occlusion(mask.lower(), (height, width)).numpy()
    elif Path(mask).exists():
        hole = pictures.read_mask_picture(Path(mask), (height, width))
    else:
        raise InputError(
            f"The mask '{mask}' is neither a file nor one of: "
            f"{', '.join(OCCLUSIONS)}."
        )
    if hole.all():
        raise InputError("The mask hides all of the picture.")
    if hole.any():
        filled = model.repair(picture.colour / np.float32(picture.white), hole)
        picture.colour[hole] = np.rint(filled[hole] * picture.white)
        if not picture.alpha[hole].any() and picture.alpha[~hole].all():
            picture.alpha[hole] = picture.white  # the hole had been erased
    pictures.write_picture(out, picture)
    return int(hole.sum())
