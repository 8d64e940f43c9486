"""A reference's layout, such as its UMAP: read from its cells, and carried by its model as landmarks."""

from __future__ import annotations

from typing import Any

import numpy as np
from anndata import AnnData

from ..._data import slots
from ..._messages import inform
from ..placement import FEWEST_IN_A_LANDMARK, Layout
from ..residual_pcs import N_RESIDUAL_PCS
from .format import MODEL_FORMAT, UMAP

CARRIED = "X_umap"


def coordinates(adata: AnnData, key: str, *, in_embedding: bool) -> np.ndarray:
    """Return the cells in the space in which neighbours are found: the embedding, or else the factors."""
    name = slots.discriminant(key) if in_embedding else slots.factors(key)
    if name not in adata.obsm:
        raise KeyError(f"`obsm[{name!r}]` is gone. Run `cms.tl.project` again.")
    # The embedding's last axes are each query's own, and mean nothing in another.
    return np.asarray(adata.obsm[name])[:, : -N_RESIDUAL_PCS if in_embedding else None]


def read_layout(reference: AnnData, key: str, name: str, *, in_embedding: bool) -> Layout:
    """Return those cells that have a place in `obsm[name]`."""
    cells, positions = coordinates(reference, key, in_embedding=in_embedding), np.asarray(reference.obsm[name])
    if positions.ndim != 2 or not positions.shape[1] or positions.dtype.kind not in "fiu":
        raise ValueError(f"`obsm[{name!r}]` is no layout, which is a dense table of numbers. Make it again.")
    is_placed = np.isfinite(positions).all(axis=1) & np.isfinite(cells).all(axis=1)
    return Layout(cells[is_placed], positions[is_placed].astype(np.float64), np.ones(is_placed.sum(), dtype=np.int64))


def with_umap(entry: dict[str, Any], reference: AnnData, key: str) -> dict[str, Any]:
    """Return the entry of the model under `key`, with landmarks of the reference's UMAP if it has one."""
    if CARRIED not in reference.obsm:
        return entry
    in_embedding = MODEL_FORMAT.decode(entry).writes_embedding
    if (name := slots.discriminant(key) if in_embedding else slots.factors(key)) not in reference.obsm:
        inform(f"The model is saved without the UMAP, since `obsm[{name!r}]` is gone.")
        return entry
    cells = read_layout(reference, key, CARRIED, in_embedding=in_embedding)
    if len(cells.sizes) < FEWEST_IN_A_LANDMARK:
        inform(f"The model is saved without the UMAP, in which fewer than {FEWEST_IN_A_LANDMARK} cells have a place.")
        return entry
    return MODEL_FORMAT.updated(entry | {str(UMAP.key): UMAP.encode(cells.landmarks())})
