"""Open the chapters in JupyterLab. Arguments go to `jupyter lab`."""

import json
import os
from pathlib import Path

from jupyterlab.commands import get_app_dir
from jupyterlab.labapp import main

BOOK = Path(__file__).resolve().parents[1] / "book"

# A double click opens a chapter as a notebook, not as text. The setting goes
# into this environment, and leaves the user's own settings alone.
VIEWERS = {
    "@jupyterlab/docmanager-extension:plugin": {
        "defaultViewers": dict.fromkeys(
            ["markdown", "myst"], "Jupytext Notebook"
        )
    }
}

if __name__ == "__main__":
    overrides = Path(get_app_dir()) / "settings" / "overrides.d"
    overrides.mkdir(parents=True, exist_ok=True)
    (overrides / "mvtut.json").write_text(json.dumps(VIEWERS))
    os.chdir(BOOK)
    main()
