"""`tl.deconvolve`."""

from __future__ import annotations

from anndata import AnnData

from .._arguments import Matrix, Values, shared_parameters
from .._data import slots
from .._data.access import check_writable
from .._data.ownership import commit_ours
from .._deconvolution.adata.shares import share_slots
from ..datasets._models import AnyModel, find_model


@shared_parameters
def deconvolve(
    adata: AnnData,
    model: AnyModel,
    *,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    values: Values | None = None,
    key: str | None = None,
    key_added: str = slots.SHARES,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Estimate each type's share of the cells in bulk samples or spots.

    How the platform differs from the reference's is learned from all rows, so pass one cohort or section at a time.
    Logs may have any pseudocount, NaN is left out, and z-scores are refused. See :doc:`/deconvolution`.

    Parameters
    ----------
    adata
        Samples or spots x genes: in memory, backed, lazy or on Dask.
    model
        The AnnData that :func:`cellmentor` ran on, a stored model, its path, or a ready model's name.
    {matrix}
    key
        The `key_added` of the model, if `model` holds several.
    key_added
        The name to use for `cellmentor_shares` in every slot.
    {n_jobs, copy}

    Returns
    -------
    The copy if `copy=True`, or else `None`. Writes:

    `obsm["cellmentor_shares"]` (rows x finest types)
        A DataFrame whose rows sum to 1, or are NaN if they have no counts. A `/` in a type's name becomes `_`.
    `obsm["cellmentor_shares_merged"]` (rows x groups of types)
        The same, with the types that are too alike to part summed, as `"A + B"`.
    `obs["cellmentor_shares_unexplained"]` (rows)
        The share of the RNA that is far above what any type could supply.
    `obs["cellmentor_shares_fingerprint"]` (rows)
        The model's id.
    `uns["cellmentor_shares"]`
        `model_id`, its `classes`, the `markers` used, `alike_types`, `lacking_lineages` and `params`.
    """
    check_writable(adata, copy=copy)
    stored, matrix = find_model(model, key), Matrix(layer, use_raw, gene_symbols, values)
    return commit_ours(adata, copy=copy, **share_slots(adata, stored, key_added, matrix, n_jobs))
