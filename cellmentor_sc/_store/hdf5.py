"""Checks of an HDF5 file from elsewhere, made before any of its values is trusted.

`survives_reading` runs this file as a script, which starts quickly because it imports nothing of the package.
"""

import faulthandler
import math
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO

import h5py

MOST_BYTES = 10**9

_SECONDS_AN_OBJECT = 5
# Any other filter would have HDF5 load a plugin.
_FILTERS = {h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_FLETCHER32}


class UnsafeFileError(ValueError):
    """Why a file is not read, as the end of a sentence."""


def own_objects(file: h5py.File) -> Iterator[h5py.HLObject]:
    """Yield every group and array, and refuse one that leads out of the file, or in a circle, or is too large."""
    pending, seen, n_bytes = [file["/"]], set(), 0
    while pending:
        node = pending.pop()
        if node.id in seen:
            raise UnsafeFileError(f"has a link at {node.name!r}, and links are never followed")
        seen.add(node.id)
        if isinstance(node, h5py.Group):
            for name in node:
                if not isinstance(node.get(name, getlink=True), h5py.HardLink):
                    raise UnsafeFileError(f"has a link at {name!r}, and links are never followed")
                pending.append(node[name])
        elif isinstance(node, h5py.Dataset):
            if node.external or node.is_virtual:
                raise UnsafeFileError(f"links to another file at {node.name!r}, and links are never followed")
            if not _FILTERS.issuperset(_filters(node)):
                raise UnsafeFileError(f"needs an HDF5 plugin for {node.name!r}")
            n_bytes += max(math.prod(shape or ()) for shape in (node.shape, node.chunks)) * node.dtype.itemsize
            if n_bytes > MOST_BYTES:
                raise UnsafeFileError(f"unpacks to more than {MOST_BYTES / 1e9:g} GB, which is the limit")
        yield node


def _filters(array: h5py.Dataset) -> list[int]:
    properties = array.id.get_create_plist()
    return [properties.get_filter(number)[0] for number in range(properties.get_nfilters())]


def survives_reading(content: bytes) -> bool:
    """Try a file with no checksum in another process, since damage can make HDF5 crash, or loop for ever."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    trial = subprocess.run([sys.executable, "-P", __file__], input=content, env=environment, capture_output=True)
    return trial.returncode == 0


def _read_everything(content: bytes) -> None:
    # faulthandler's timer needs no GIL, which a looping HDF5 would hold.
    faulthandler.dump_traceback_later(_SECONDS_AN_OBJECT, exit=True)
    with h5py.File(BytesIO(content), "r") as file:
        for node in own_objects(file):
            faulthandler.dump_traceback_later(_SECONDS_AN_OBJECT, exit=True)
            dict(node.attrs)
            if isinstance(node, h5py.Dataset):
                node[()]


if __name__ == "__main__":
    # The caller makes the same checks, and gives the reason.
    with suppress(UnsafeFileError):
        _read_everything(sys.stdin.buffer.read())
