"""Finding a CellMentor model, in whichever form a user gives it."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TypeAlias, cast, get_args

from anndata import AnnData

from .._data import entries
from .._data.entries import StoredModel
from .._messages import quoted
from .._model_files import read_model
from . import _models

AnyModel: TypeAlias = AnnData | StoredModel | str | PathLike[str]


def find_model(model: AnyModel, key: str | None = None) -> StoredModel:
    """Return the model in an AnnData or a file, or a ready one. A text that names a ready model is never a path."""
    ready = get_args(_models.Tissue)
    if isinstance(model, str) and model in ready:
        model = _models.model(cast("_models.Tissue", model))
    elif isinstance(model, str | PathLike):
        if not Path(model).expanduser().exists():
            raise ValueError(f"`model={str(model)!r}` is no file, and no ready model: those are {quoted(ready)}.")
        model = read_model(model)
    return entries.find(model, entries.MODEL, key)
