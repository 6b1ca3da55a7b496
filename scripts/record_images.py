"""Make the shipped image model and its recorded results again.

The run resumes from runs/record/.
"""

import shutil

from recording import RESULTS, WEIGHTS, folder, require_real

from mvtut import checkpoint
from mvtut.experiments import images
from mvtut.experiments.image_settings import settings_for
from mvtut.experiments.runs import write_json


def main() -> None:
    data, out = images.load_bsds500(), folder("images", 0)
    require_real(data)
    outcome = images.run(settings_for("laptop"), out=out, data=data)
    write_json(RESULTS / "images.json", outcome.results)
    first = {name: x[:3].half() for name, x in outcome.pictures.items()}
    checkpoint.save(
        RESULTS / "images-samples.safetensors", "pictures", first, {}
    )
    shutil.copyfile(out / "images.safetensors", WEIGHTS / "images.safetensors")


if __name__ == "__main__":
    main()
