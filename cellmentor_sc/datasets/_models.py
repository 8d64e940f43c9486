"""The models that come with the package, and finding a model in whichever form a user gives it."""

from __future__ import annotations

from importlib.resources import as_file, files
from os import PathLike
from pathlib import Path
from typing import Literal, TypeAlias, cast, get_args

from anndata import AnnData

from .._data import entries
from .._data.entries import StoredModel
from .._messages import quoted
from .._model_files import read_model

Tissue: TypeAlias = Literal["blood", "pancreas"]
AnyModel: TypeAlias = AnnData | StoredModel | str | PathLike[str]


def model(name: Tissue) -> StoredModel:
    """Load a ready model of a human tissue, to label cells without a reference of your own.

    Each has coarse and fine labels, and carries its reference's UMAP. :doc:`/datasets` gives their studies, their
    limits, and their accuracy on studies that they did not see.

    Parameters
    ----------
    name
        `"blood"` for peripheral blood mononuclear cells (PBMCs), or `"pancreas"` for pancreatic islets.

    Returns
    -------
    A model for :func:`~cellmentor_sc.tl.project`. Print it to see its types and its origin.
    """
    if not isinstance(name, str) or name not in get_args(Tissue):
        raise ValueError(
            f"There is no ready model {name!r}, only {quoted(get_args(Tissue))}. For another tissue, fit one on "
            "labelled cells with `cms.tl.cellmentor`. A file is read by `cms.read_model`."
        )
    with as_file(files(__package__) / "data" / f"{name}_model.h5") as path:
        return read_model(path)


def find_model(given: AnyModel, key: str | None = None) -> StoredModel:
    """Return the model in an AnnData or a file, or a ready one. A text that names a ready model is never a path."""
    if isinstance(given, str) and given in get_args(Tissue):
        given = model(cast("Tissue", given))
    elif isinstance(given, str | PathLike):
        if not Path(given).expanduser().exists():
            ready = quoted(get_args(Tissue))
            raise ValueError(f"`model={str(given)!r}` is no file, and no ready model: those are {ready}.")
        given = read_model(given)
    return entries.find(given, entries.MODEL, key)
