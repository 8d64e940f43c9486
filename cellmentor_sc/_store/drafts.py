"""Writing a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory


def destination(path: str | PathLike[str], *endings: str) -> Path:
    """Return the file to write, unless its folder is missing or its name has none of `endings`."""
    # A symbolic link stays, and its target is written.
    target = Path(os.path.realpath(Path(path).expanduser()))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The folder {str(target.parent)!r} does not exist. Create it first.")
    if endings and (target.is_dir() or not target.name.lower().endswith(endings)):
        raise ValueError(f"{str(path)!r} cannot be written: name a file that ends in {' or '.join(endings)}.")
    return target


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Give a path to write to, and move it in place on success. An earlier file passes on its permissions."""
    with TemporaryDirectory(dir=path.parent, prefix=".cellmentor-") as folder:
        draft = Path(folder) / path.name
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if path.exists():
            # Windows has no `chown`, and only root may give a file to another owner.
            with suppress(AttributeError, OSError):
                os.chown(draft, -1, path.stat().st_gid)
                os.chown(draft, path.stat().st_uid, -1)
            shutil.copymode(path, draft)
        draft.replace(path)
