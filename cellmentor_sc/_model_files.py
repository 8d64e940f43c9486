"""A model, a tree or gene programs as a file of its own."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from anndata import AnnData

from ._arguments import chosen_key
from ._data import entries
from ._data.access import in_memory
from ._data.entries import StoredModel
from ._programs.adata.format import programs_for_file, programs_summary
from ._store import container
from ._store.drafts import destination, draft_of
from ._store.hdf5 import UnsafeFileError
from ._transfer.adata.format import MODEL_FORMAT, model_summary
from ._transfer.adata.layout import with_umap
from ._tree.adata.format import TREE_FORMAT, tree_summary

_FOR_FILE = {
    entries.MODEL.name: MODEL_FORMAT.updated,
    entries.TREE.name: TREE_FORMAT.updated,
    entries.PROGRAMS.name: programs_for_file,
}
_SUMMARIES = {entries.MODEL: model_summary, entries.TREE: tree_summary, entries.PROGRAMS: programs_summary}


def write_model(adata: AnnData | StoredModel, path: str | PathLike[str], *, key: str | None = None) -> None:
    """Save a CellMentor model, a Vis-SPLIT tree or gene programs as one small HDF5 file, in the newest format.

    If a model's reference has `obsm["X_umap"]`, the file carries that layout for
    :func:`~cellmentor_sc.tl.project_embedding`, as landmarks that each average five cells or more.

    Parameters
    ----------
    adata
        Holds the model, the tree or the programs in `uns`, or is the result of :func:`read_model`.
    path
        The file to write. An earlier model file is replaced, and keeps its permissions; any other file is refused.
    key
        The entry of `uns` to save. Required if there are several models or trees. Beside one of those, programs are
        saved only by their key, such as `"programs"`.
    """
    stored = _chosen(adata, key)
    entry = _FOR_FILE[stored.kind](in_memory(stored.content))
    if stored.kind == entries.MODEL.name and isinstance(adata, AnnData):
        entry = with_umap(entry, adata, stored.key)
    content, target = container.pack(stored.key, entry), check_model_path(path)
    with _naming(path), draft_of(target) as draft:
        draft.write_bytes(content)


def check_model_path(path: str | PathLike[str]) -> Path:
    """Return the file to write a model to, unless it exists and is anything but a model file."""
    target = destination(path)
    with _naming(path):
        is_free = _is_free(target)
    if not is_free:
        raise FileExistsError(f"{str(path)!r} exists and is not a model file. Choose another name, or delete it.")
    return target


def read_model(path: str | PathLike[str]) -> StoredModel:
    """Read a file that :func:`write_model` wrote.

    A file that is damaged, links to other files or unpacks to more than 1 GB is refused.

    Parameters
    ----------
    path
        The file.

    Returns
    -------
    A model for :func:`~cellmentor_sc.tl.project`, a tree for :func:`~cellmentor_sc.tl.apply_tree`, or programs for
    `reference=` in :func:`~cellmentor_sc.tl.programs`. Print it to see what it holds.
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
    return StoredModel(kind.name, key, entry, _SUMMARIES[kind](entry))


def _chosen(source: AnnData | StoredModel, key: str | None) -> StoredModel:
    if isinstance(source, StoredModel):
        chosen_key(key, [source.key], None, "model or tree")
        return source
    if not isinstance(source, AnnData):
        raise TypeError(f"`adata` must be an AnnData or the result of `cms.read_model`, not a {type(source).__name__}.")
    kinds = {name: kind for kind in _SUMMARIES for name in entries.stored_keys(source, kind)}
    if not kinds:
        raise KeyError(
            "There is no model or tree in `uns`, and there are no programs. "
            "Run `cms.tl.cellmentor`, `cms.tl.vis_split` or `cms.tl.programs` first."
        )
    first = entries.stored_keys(source, entries.MODEL, entries.TREE)
    default = first[0] if len(first) == 1 else None
    key = chosen_key(key, sorted(kinds), default, "model or tree" if first else "set of programs")
    return StoredModel(kinds[key].name, key, source.uns[key])


def _is_free(path: Path) -> bool:
    if not path.is_file():
        return not path.exists()
    # Opened for writing, so that a read-only file stays protected.
    with path.open("r+b") as file:
        return container.is_ours(file)


@contextmanager
def _naming(path: str | PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"{str(path)!r} could not be written, and nothing was changed: {error.strerror}."
        raise OSError(error.errno, message) from None
