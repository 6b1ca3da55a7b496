"""Make the shipped face model and its recorded results again.

    python scripts/record_faces.py ORL_FOLDER

The folder holds the ORL (AT&T) faces, as s1/1.pgm and so on. They are only
tested on. The run resumes from runs/record/.
"""

import shutil
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from recording import RESULTS, WEIGHTS, folder, require_real

from mvtut.data.faces import shrink
from mvtut.experiments import faces
from mvtut.experiments.face_settings import settings_for
from mvtut.experiments.runs import write_json
from mvtut.masks import OCCLUSIONS


def orl(root: Path) -> torch.Tensor:
    """The lower square of each 92×112 portrait."""
    paths = sorted(root.glob("s*/*.pgm"))
    crops = [shrink(Image.open(path).crop((0, 20, 92, 112))) for path in paths]
    return torch.tensor(np.stack(crops)) / 255


def main(root: Path) -> None:
    data, unseen, out = faces.load_faces(), orl(root), folder("faces", 0)
    require_real(*data)
    outcome = faces.run(settings_for("laptop"), out=out, data=data)
    fills: dict[str, Any] = {
        "depth0": partial(outcome.model.inpaint, depth=0),
        "refined": outcome.model.inpaint,
    }
    outcome.results["metrics"]["inpainting"]["orl"] = {
        "faces": len(unseen),
        "psnr": {
            k: faces.scores(f, unseen, OCCLUSIONS) for k, f in fills.items()
        },
    }
    write_json(RESULTS / "faces.json", outcome.results)
    shutil.copyfile(out / "faces.safetensors", WEIGHTS / "faces.safetensors")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
