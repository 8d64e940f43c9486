"""`tl.project_embedding`."""

from __future__ import annotations

from anndata import AnnData

from ..._arguments import whole_number
from ..._data import entries, slots
from ..._data.access import check_adata, check_writable
from ..._data.entries import StoredModel
from ..._data.ownership import check_ours, commit_ours
from ..._docs import shared_parameters
from ..._messages import quoted
from ..._runtime import threads
from ..._transfer.adata.format import MODEL_FORMAT
from ..._transfer.adata.layout import CARRIED, coordinates, read_layout
from ..._transfer.adata.results import factor_keys, factors_key
from ..._transfer.placement import Layout, place

_OTHER_MODEL = (
    "`query` and `reference` have no record of factors from the same model, so their cells cannot be compared. "
    "Run `cms.tl.project(query, reference)` first."
)


@shared_parameters
def project_embedding(
    query: AnnData,
    reference: AnnData | StoredModel,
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
        Cells with the factors of the same model, and the layout. Of more than 10,000, that many are used, evenly over
        the layout. Or a model from :func:`~cellmentor_sc.read_model` or :func:`~cellmentor_sc.datasets.model` that
        carries its reference's UMAP.
    basis
        The layout: `"umap"` reads `reference.obsm["X_umap"]`.
    n_neighbors
        The number of reference cells that place each query cell. A model's landmark counts as five.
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
        Each cell's place. It is removed when another model is projected under the same key, unless you have replaced
        it since, which a copy in `obsm["cellmentor_placed_X_umap"]` shows.
    """
    check_writable(query, copy=copy, argument="query")
    whole_number("n_neighbors", n_neighbors, most=1000)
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
        places = place(coordinates(query, key, in_embedding=in_embedding), layout, n_neighbors, pool)
    return commit_ours(query, copy=copy, obsm={target: places, slots.placed(key, target): places.copy()})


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
