"""A model or a tree as a file of its own."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from anndata import AnnData

from ._arguments import chosen_key
from ._data import entries
from ._data.access import in_memory
from ._data.entries import StoredModel
from ._store import container
from ._store.hdf5 import UnsafeFileError
from ._transfer.adata.format import MODEL_FORMAT, model_summary
from ._transfer.adata.layout import with_umap
from ._tree.adata.format import TREE_FORMAT, tree_summary


def write_model(adata: AnnData | StoredModel, path: str | PathLike[str], *, key: str | None = None) -> None:
    """Save a CellMentor model or a Vis-SPLIT tree as one small HDF5 file, in the newest format.

    If a model's reference has `obsm["X_umap"]`, the file carries that layout for
    :func:`~cellmentor_sc.tl.project_embedding`, as landmarks that each average five cells or more.

    Parameters
    ----------
    adata
        Holds the model or the tree in `uns`, or is the result of :func:`read_model`.
    path
        The file to write. An earlier model file is replaced, and keeps its permissions; any other file is refused.
    key
        The entry of `uns` to save. Required if there are several.
    """
    stored = _chosen(adata, key)
    entry = (MODEL_FORMAT if stored.kind == entries.MODEL.name else TREE_FORMAT).updated(in_memory(stored.content))
    if stored.kind == entries.MODEL.name and isinstance(adata, AnnData):
        entry = with_umap(entry, adata, stored.key)
    content = container.pack(stored.key, entry)
    # A symbolic link stays, and its target is written.
    target, name = Path(os.path.realpath(Path(path).expanduser())), repr(str(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The folder {str(target.parent)!r} does not exist. Create it first.")
    try:
        if is_free := _is_free(target):
            _replace(target, content)
    except OSError as error:
        raise OSError(error.errno, f"{name} could not be written, and nothing was changed: {error.strerror}.") from None
    if not is_free:
        raise FileExistsError(f"{name} exists and is not a model file. Choose another name, or delete it.")


def read_model(path: str | PathLike[str]) -> StoredModel:
    """Read a file that :func:`write_model` wrote.

    A file that is damaged, links to other files or unpacks to more than 1 GB is refused.

    Parameters
    ----------
    path
        The file.

    Returns
    -------
    A model for :func:`~cellmentor_sc.tl.project`, or a tree for :func:`~cellmentor_sc.tl.apply_tree`. Print it to see
    what it holds.
    """
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"There is no file {str(path)!r}.")
    try:
        if not path.is_file():
            raise UnsafeFileError("is a folder or another kind of file")
        with path.open("rb") as file:
            key, entry = container.unpack(file)
        if (kind := entries.kind_of(entry)) is None:
            raise UnsafeFileError("has lost its field 'kind' or 'format_version'")
    except UnsafeFileError as fault:
        raise ValueError(
            f"{str(path)!r} {fault}. A model file must be as `cms.write_model` wrote it: copy or write it again."
        ) from fault.__cause__
    return StoredModel(kind.name, key, entry, (model_summary if kind == entries.MODEL else tree_summary)(entry))


def _chosen(source: AnnData | StoredModel, key: str | None) -> StoredModel:
    if isinstance(source, StoredModel):
        chosen_key(key, [source.key], None, "model or tree")
        return source
    if not isinstance(source, AnnData):
        raise TypeError(f"`adata` must be an AnnData or the result of `cms.read_model`, not a {type(source).__name__}.")
    kinds = {name: kind for kind in (entries.MODEL, entries.TREE) for name in entries.stored_keys(source, kind)}
    if not kinds:
        raise KeyError("There is no model or tree in `uns`. Run `cms.tl.cellmentor` or `cms.tl.vis_split` first.")
    key = chosen_key(key, sorted(kinds), None, "model or tree")
    return StoredModel(kinds[key].name, key, source.uns[key])


def _is_free(path: Path) -> bool:
    if not path.is_file():
        return not path.exists()
    # Opened for writing, so that a read-only file stays protected.
    with path.open("r+b") as file:
        return container.is_ours(file)


def _replace(path: Path, content: bytes) -> None:
    """Write a file beside its place and then move it, so that a failure leaves an earlier file whole."""
    with TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / path.name
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            # Windows has no `chown`, and only root may give a file to another owner.
            with suppress(AttributeError, OSError):
                os.chown(draft, -1, path.stat().st_gid)
                os.chown(draft, path.stat().st_uid, -1)
            shutil.copymode(path, draft)
        draft.replace(path)
