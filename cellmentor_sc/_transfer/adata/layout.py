"""A reference's layout, such as its UMAP: read from its cells, and carried by its model as landmarks."""

from typing import Any

import numpy as np
from anndata import AnnData

from ..._arguments import whole_number
from ..._data import entries, slots
from ..._data.access import check_adata
from ..._data.entries import StoredModel
from ..._data.ownership import check_ours
from ..._messages import inform, quoted
from ..._runtime import threads
from ..embedding import N_RESIDUAL_PCS
from ..placement import FEWEST_IN_A_LANDMARK, Layout, place
from .format import MODEL_FORMAT, UMAP
from .results import factor_keys, factors_key

CARRIED = "X_umap"
_OTHER_MODEL = (
    "`query` and `reference` have no record of factors from the same model, so their cells cannot be compared. "
    "Run `cms.tl.project(query, reference)` first."
)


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


def placed(
    query: AnnData, reference: Any, basis: str, count: int, key: str | None, key_added: str | None, n_jobs: int | None
) -> dict[str, np.ndarray]:
    """Return the entries of `obsm` that `tl.project_embedding` writes. `count` neighbours place a cell."""
    whole_number("n_neighbors", count, most=1000)
    if not isinstance(reference, StoredModel):
        check_adata(reference, "reference")
    key = factors_key(query, key)
    if isinstance(reference, StoredModel):
        name, layout, in_embedding = _layout_of_model(reference, basis, entries.factors_id(query, key))
    else:
        name, layout, in_embedding = _layout_of_cells(reference, basis, query, key)
    target = slots.check_key(name if key_added is None else key_added)
    check_ours(query, obsm=[target])
    with threads(n_jobs) as pool:
        places = place(coordinates(query, key, in_embedding=in_embedding), layout, count, pool)
    return {target: places, slots.placed(key, target): places.copy()}


def _layout_of_model(model: StoredModel, basis: str, model_id: str | None) -> tuple[str, Layout, bool]:
    """Return the layout's name in `obsm`, its landmarks, and whether those are in the embedding."""
    named = MODEL_FORMAT.decode(entries.find(model, entries.MODEL).content)
    if CARRIED not in {basis, f"X_{basis}"}:
        raise KeyError(f"A model carries only a UMAP. For `basis={basis!r}`, pass the AnnData that has that layout.")
    if named.umap is None:
        raise KeyError(
            "This model carries no UMAP. Run `sc.tl.umap` on its reference, and then `cms.write_model` again."
        )
    if named.id != model_id:
        raise ValueError(_OTHER_MODEL)
    return CARRIED, named.umap, named.writes_embedding


def _layout_of_cells(reference: AnnData, basis: str, query: AnnData, key: str) -> tuple[str, Layout, bool]:
    name = next((name for name in (f"X_{basis}", basis) if name in reference.obsm), None)
    if name is None:
        raise KeyError(
            f"`reference.obsm` has no 'X_{basis}', only {quoted(reference.obsm)}. Make the layout first, as with "
            "`sc.pp.neighbors(reference, use_rep='X_cellmentor_lda')` and `sc.tl.umap(reference)`."
        )
    own_key = _key_of_same_model(reference, entries.factors_id(query, key))
    in_embedding = slots.discriminant(key) in query.obsm and slots.discriminant(own_key) in reference.obsm
    layout = read_layout(reference, own_key, name, in_embedding=in_embedding)
    if not len(layout.sizes):
        raise ValueError(f"`reference.obsm[{name!r}]` has NaN for every cell. Make the layout again.")
    return name, layout, in_embedding


def _key_of_same_model(reference: AnnData, model_id: str | None) -> str:
    for key in factor_keys(reference):
        if model_id is not None and entries.factors_id(reference, key) == model_id:
            return key
    raise ValueError(_OTHER_MODEL)
