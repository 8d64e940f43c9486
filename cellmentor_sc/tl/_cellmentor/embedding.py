"""`tl.project_embedding`."""

from __future__ import annotations

import numpy as np
from anndata import AnnData

from ..._arguments import whole_number
from ..._docs import shared_parameters
from ..._io import slots
from ..._io.access import check_adata, check_writable
from ..._io.model.results import factor_keys, factors_key
from ..._io.ownership import check_ours, commit_ours
from ..._io.stored import entries
from ..._messages import quoted
from ..._runtime import threads
from ..._transfer.placement import place


@shared_parameters
def project_embedding(
    query: AnnData,
    reference: AnnData,
    *,
    basis: str = "umap",
    n_neighbors: int = 15,
    key: str | None = None,
    key_added: str | None = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Place projected cells in the reference's own layout, among their nearest reference cells.

    A cell of a type that the reference lacks lands among the cells that are least unlike it, so colour by
    `cellmentor_label` or `cellmentor_novelty` too.

    Parameters
    ----------
    query
        Cells that :func:`project` has run on.
    reference
        Cells with the factors of the same model, and the layout.
    basis
        The layout: `"umap"` reads `reference.obsm["X_umap"]`.
    n_neighbors
        The number of reference cells that place each query cell.
    key
        The `key_added` of the query's projection, if there are several.
    key_added
        The entry of `obsm` to write; by default the one that the reference has. The query's own layout is not replaced.
    {n_jobs}
    {copy}

    Returns
    -------
    The copy if `copy=True`, or else `None`. Writes:

    `obsm["X_umap"]` (cells x the layout's dimensions)
        Each cell's place.
    """
    check_writable(query, copy=copy, argument="query")
    check_adata(reference, "reference")
    whole_number("n_neighbors", n_neighbors, most=1000)
    name = next((name for name in (f"X_{basis}", basis) if name in reference.obsm), None)
    if name is None:
        raise KeyError(
            f"`reference.obsm` has no 'X_{basis}', only {quoted(reference.obsm)}. Make the layout first, as with "
            "`sc.pp.neighbors(reference, use_rep='X_cellmentor_lda')` and `sc.tl.umap(reference)`."
        )
    target = slots.check_key(name if key_added is None else key_added)
    key = factors_key(query, key)
    check_ours(query, obsm=[target])
    reference_key = _key_of_same_model(reference, entries.factors_id(query, key))
    has_views = slots.discriminant(key) in query.obsm and slots.discriminant(reference_key) in reference.obsm
    space = slots.discriminant if has_views else slots.factors
    arrays = (query.obsm[space(key)], reference.obsm[space(reference_key)], reference.obsm[name])
    cells, landmarks, layout = (np.asarray(array, dtype=np.float64) for array in arrays)
    is_placed = np.isfinite(layout).all(axis=1)
    if not is_placed.any():
        raise ValueError(f"`reference.obsm[{name!r}]` has NaN for every cell. Make the layout again.")
    with threads(n_jobs) as pool:
        places = place(cells, landmarks[is_placed], layout[is_placed], n_neighbors, pool)
    return commit_ours(query, copy=copy, obsm={target: places})


def _key_of_same_model(reference: AnnData, model_id: str | None) -> str:
    for key in factor_keys(reference):
        if model_id is not None and entries.factors_id(reference, key) == model_id:
            return key
    raise ValueError(
        "`query` and `reference` have no record of factors from the same model, so their cells cannot be compared. "
        "Run `cms.tl.project(query, reference)` first."
    )
