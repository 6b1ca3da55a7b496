"""Writing a file so that no crash leaves half of it."""

import os
from pathlib import Path

from mvtut.errors import WriteError


def write_atomically(path: Path, content: bytes) -> None:
    """After a crash, `path` holds either its old content or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise WriteError(
            f"Cannot write {path}: {error.strerror or error}. All that was "
            "written before is whole, so mend that and try again."
        ) from error
    finally:
        partial.unlink(missing_ok=True)
