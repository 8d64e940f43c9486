"""The fitted models that come with the package."""

from __future__ import annotations

from importlib.resources import as_file, files
from typing import Literal, TypeAlias, get_args

from .._data.entries import StoredModel
from .._messages import quoted
from .._model_files import read_model

Tissue: TypeAlias = Literal["blood", "pancreas"]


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
