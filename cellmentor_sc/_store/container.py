"""The bytes of a model file: HDF5, behind a checksum that is tested before HDF5 sees them."""

import hashlib
from collections.abc import Callable
from io import BytesIO
from typing import Any, BinaryIO

import h5py
import numpy as np
from anndata.experimental import write_dispatched
from anndata.io import read_elem

from .._data.access import in_memory
from .codec import Entry
from .hdf5 import MOST_BYTES, UnsafeFileError, own_objects, survives_reading

_KEY_ATTRIBUTE = "cellmentor_sc_key"
_GROUP = "model"
_SIGNATURE = b"\x89cellmentor_sc sha256 "
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
# The checksum is in the user block, which other readers of HDF5 skip.
_USER_BLOCK = 512
# The superblock's flag for a file that a program has open for writing.
_OPEN_FLAG = _USER_BLOCK + 11
# The key's attribute is written first, so its name is near the start. No HDF5 file has data before that place.
_HEAD = 16_384
_BEFORE_ANY_DATA = 1024
_DAMAGED = "is truncated or damaged, or another program has changed it"


def pack(key: str, entry: Entry) -> bytes:
    buffer = BytesIO()
    # The layout of HDF5 1.10 takes a fifth of the room for a tree's many small arrays.
    with h5py.File(buffer, "w", userblock_size=_USER_BLOCK, libver=("v110", "v110")) as file:
        file.attrs[_KEY_ATTRIBUTE] = key
        write_dispatched(file, _GROUP, dict(entry), _write_compressed)
    body = buffer.getvalue()[_USER_BLOCK:]
    return _user_block(body) + body


def _write_compressed(write: Callable[..., None], group: h5py.Group, name: str, value: Any, **_: Any) -> None:
    is_array = isinstance(value, np.ndarray) and value.ndim > 0
    write(group, name, value, dataset_kwargs={"compression": "gzip", "shuffle": True} if is_array else {})


def is_ours(file: BinaryIO) -> bool:
    """Tell from its first bytes whether a file is a model file, or what is left of one."""
    head = file.read(_HEAD)
    if _SIGNATURE.startswith(head[: len(_SIGNATURE)]):
        return True
    if len(head) < _BEFORE_ANY_DATA:
        return _HDF5_SIGNATURE.startswith(head[: len(_HDF5_SIGNATURE)])
    return head.startswith(_HDF5_SIGNATURE) and _KEY_ATTRIBUTE.encode() in head


def unpack(file: BinaryIO) -> tuple[str, Any]:
    """Return the key and the entry, or raise an `UnsafeFileError`."""
    if not is_ours(file):
        file.seek(0)
        if file.read(len(_HDF5_SIGNATURE)) == _HDF5_SIGNATURE:
            raise UnsafeFileError(
                "is damaged, or another kind of HDF5 file. If it is an h5ad file, read it with `anndata.read_h5ad`"
            )
        raise UnsafeFileError("is damaged, or another kind of file")
    if file.seek(0, 2) > MOST_BYTES:
        raise UnsafeFileError(f"has more than {MOST_BYTES / 1e9:g} GB, which is the limit")
    file.seek(0)
    content = file.read()
    _check_whole(content)
    try:
        with h5py.File(BytesIO(content), "r") as hdf5:
            list(own_objects(hdf5))
            return str(hdf5.attrs[_KEY_ATTRIBUTE]), in_memory(read_elem(hdf5[_GROUP]))
    except (UnsafeFileError, MemoryError):
        raise
    except Exception as error:
        raise UnsafeFileError(_DAMAGED) from error


def _user_block(body: bytes) -> bytes:
    return (_SIGNATURE + hashlib.sha256(body).hexdigest().encode() + b"\n").ljust(_USER_BLOCK, b"\0")


def _check_whole(content: bytes) -> None:
    # Release 0.1.0 wrote plain HDF5.
    if content.startswith(_HDF5_SIGNATURE):
        if not survives_reading(content):
            raise UnsafeFileError(_DAMAGED)
    elif content[:_USER_BLOCK] != _user_block(content[_USER_BLOCK:]):
        if content[_OPEN_FLAG : _OPEN_FLAG + 1] == b"\1":
            raise UnsafeFileError("is locked by a program that has it open for writing. Close it there")
        raise UnsafeFileError(_DAMAGED)
