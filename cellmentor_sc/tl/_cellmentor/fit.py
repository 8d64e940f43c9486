"""`tl.cellmentor`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from anndata import AnnData
from numpy.typing import ArrayLike

from ..._arguments import Matrix, Seed, Values
from ..._data import slots
from ..._docs import shared_parameters
from ..._nmf.init import Init
from ..._nmf.settings import Flavor
from ..._transfer.adata.fit import fit_reference
from ..._transfer.adata.training import MAX_CELLS


@shared_parameters
def cellmentor(
    adata: AnnData,
    label_key: str | Sequence[str],
    *,
    n_factors: int | Literal["estimate"] | None = None,
    flavor: Flavor = "default",
    batch_key: str | None = None,
    include: str | Sequence[str] = (),
    mask_var: str | ArrayLike | None = None,
    alpha: float | Sequence[float] | None = None,
    beta: float | Sequence[float] | None = None,
    gamma: float | Sequence[float] | None = None,
    delta: float | Sequence[float] | None = None,
    weights: Literal["trust", "difficulty", "fixed"] | None = None,
    init: Init | None = None,
    n_iter: int | None = None,
    max_cells: int | None = MAX_CELLS,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    values: Values | None = None,
    key_added: str = slots.MODEL,
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Learn non-negative factors, and how to tell the types apart, from a labelled reference.

    Counts, normalised counts and their logs all give the same model. A parameter left at `None` takes its value from
    the flavor. :doc:`/method` has the equations.

    Parameters
    ----------
    adata
        The reference: in memory, backed, lazy or on Dask.
    label_key
        The column of `obs` with the cell types, or a list of nested columns from coarse to fine, such as
        `["class", "subtype"]`. A cell may have only a coarse label. One with no label, or `"Unknown"`, is left out.
    n_factors
        The number of factors, or `"estimate"` to find it as :func:`~cellmentor_sc.pp.estimate_rank` does. By default,
        32 to 39 more than there are types.
    flavor
        `"default"` is what measures best. `"paper"` is the method as published.
    {reference_batch_key}
    {include}
    mask_var
        The genes to use in place of the markers: a boolean array, or the name of such a column of `var`.
    alpha
        The weight that draws cells to their type's centroid. Lists for this and the next three make a grid, whose
        best point is chosen on a validation split. The units are the flavor's.
    beta
        The weight that pushes the centroids apart.
    gamma
        The weight that makes the usage sparse.
    delta
        The weight that keeps factors from sharing genes.
    weights
        How the weights of cells adapt. `"trust"` lowers those whose label is doubted. `"difficulty"` raises those of
        outlying cells and confused types, as published. `"fixed"` leaves them alone.
    init
        The start: `"regulated"`, `"uniform"`, `"nndsvd"`, `"genes"` or `"cells"`.
    n_iter
        The number of iterations.
    {max_cells}
    {matrix}
    key_added
        The name to use for `cellmentor` in every slot. An earlier model or projection of that name is replaced.
    {n_jobs}
    {rng}
    {copy}

    Returns
    -------
    The copy if `copy=True`, or else `None`. Writes:

    `obsm["X_cellmentor"]` (cells x factors)
        Each cell's non-negative usage of the factors, found as for a query, without its label.
    `obsm["X_cellmentor_lda"]` (cells x (types + 19))
        The embedding for neighbours and clustering. Its last ten columns are zero, and kept for a
        query's own axes. Not with `flavor="paper"`.
    `varm["cellmentor"]` (genes x factors)
        A copy of W, with zero rows for the genes that are not used.
    `uns["cellmentor"]`
        The model, its `params`, and `loss` (iterations x terms). See :doc:`/model-format`.
    """
    penalties = {"alpha": alpha, "beta": beta, "gamma": gamma, "delta": delta}
    return fit_reference(
        adata,
        label_key,
        flavor,
        {"n_factors": n_factors, **penalties, "weights": weights, "init": init, "n_iter": n_iter},
        Matrix(layer, use_raw, gene_symbols, values),
        batch_key=batch_key,
        include=include,
        mask_var=mask_var,
        max_cells=max_cells,
        key=key_added,
        n_jobs=n_jobs,
        rng=rng,
        copy=copy,
    )
