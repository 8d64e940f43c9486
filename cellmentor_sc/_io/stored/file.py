"""A model or a tree as a file of its own."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
from anndata import AnnData
from anndata.io import read_elem, write_elem

from ..._arguments import chosen_key
from ..access import check_adata, in_memory
from ..model.format import MODEL_FORMAT
from ..tree.format import TREE_FORMAT
from . import entries
from .entries import StoredModel

_KEY_ATTRIBUTE = "cellmentor_sc_key"
_GROUP = "model"
_SIGNATURE_BYTES = 8


def write_model(adata: AnnData, path: str | PathLike[str], *, key: str | None = None) -> None:
    """Save a CellMentor model or a Vis-SPLIT tree as one small HDF5 file.

    Parameters
    ----------
    adata
        Holds the model or the tree in `uns`.
    path
        The file to write. An earlier model file is replaced; any other file is refused.
    key
        The entry of `uns` to save. Required if there are several.
    """
    check_adata(adata)
    keys = entries.stored_keys(adata, *entries.KINDS.values())
    if not keys:
        raise KeyError("There is no model or tree in `uns`. Run `cms.tl.cellmentor` or `cms.tl.vis_split` first.")
    key = chosen_key(key, keys, None, "model or tree")
    path = Path(path).expanduser()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The folder {str(path.parent)!r} does not exist. Create it first.")
    if path.exists() and path.stat().st_size and not _is_model_file(path):
        raise FileExistsError(f"{str(path)!r} exists and is not a model file. Choose another name, or delete it.")

    # Written beside its place and then moved, so that a failure leaves an earlier file whole.
    with TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / path.name
        with h5py.File(draft, "w") as file:
            file.attrs[_KEY_ATTRIBUTE] = key
            write_elem(file, _GROUP, in_memory(adata.uns[key]), dataset_kwargs={"compression": "gzip"})
        draft.replace(path)


def read_model(path: str | PathLike[str]) -> StoredModel:
    """Read a file that :func:`write_model` wrote.

    Parameters
    ----------
    path
        The file.

    Returns
    -------
    A model for :func:`~cellmentor_sc.tl.project`, or a tree for :func:`~cellmentor_sc.tl.apply_tree`.
    """
    path = Path(path).expanduser()
    name = repr(str(path))
    if not path.exists():
        raise FileNotFoundError(f"There is no file {name}.")
    if path.is_file() and path.stat().st_size < _SIGNATURE_BYTES:
        raise ValueError(f"{name} is empty or truncated. Copy or write it again.")
    if not h5py.is_hdf5(path):
        raise ValueError(f"{name} is another kind of file, not one that `cms.write_model` wrote.")
    try:
        with h5py.File(path, "r") as file:
            key = file.attrs.get(_KEY_ATTRIBUTE)
            entry = None if key is None else in_memory(read_elem(file[_GROUP]))
    except PermissionError:
        raise
    except (OSError, KeyError, RuntimeError) as error:
        raise ValueError(f"{name} is truncated or damaged. Copy or write it again.") from error
    kind = entries.kind_of(entry)
    if entry is None or kind is None:
        raise ValueError(
            f"{name} is another kind of HDF5 file, not one that `cms.write_model` wrote. "
            "If it is an h5ad file, read it with `anndata.read_h5ad`."
        )
    (MODEL_FORMAT if kind == entries.MODEL else TREE_FORMAT).decode(entry)
    return StoredModel(kind.name, str(key), entry)


def _is_model_file(path: Path) -> bool:
    try:
        with h5py.File(path, "r") as file:
            return _KEY_ATTRIBUTE in file.attrs
    except OSError:
        return False
