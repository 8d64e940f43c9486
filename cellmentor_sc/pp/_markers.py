"""`pp.marker_genes`."""

from __future__ import annotations

from collections.abc import Sequence

from anndata import AnnData
from numpy.typing import ArrayLike

from .._arguments import Matrix, Seed, Values
from .._data import slots
from .._docs import shared_parameters
from .._nmf.settings import Flavor
from .._transfer.adata.preparation import mark_markers
from .._transfer.adata.training import MAX_CELLS


@shared_parameters
def marker_genes(
    adata: AnnData,
    label_key: str,
    *,
    include: str | Sequence[str] = (),
    flavor: Flavor = "default",
    batch_key: str | None = None,
    max_cells: int | None = MAX_CELLS,
    mask_var: str | ArrayLike | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    values: Values | None = None,
    key_added: str = slots.MARKER_GENES,
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Mark the genes that tell each pair of cell types apart.

    :func:`~cellmentor_sc.tl.cellmentor` chooses these same genes by itself. Call this to inspect or edit them first,
    and then pass `mask_var="cellmentor_gene"` to the fit.

    Parameters
    ----------
    adata
        The labelled reference.
    {label_key}
    {include}
    flavor
        `"default"` ranks genes by the difference of means over their spread, and `"paper"` by that of medians.
    {reference_batch_key}
    {max_cells}
    mask_var
        The genes to choose among: a boolean array, or the name of such a column of `var`.
    {matrix}
    key_added
        The column of `var` to write.
    {n_jobs}
    {rng}
    {copy}

    Returns
    -------
    The copy if `copy=True`, or else `None`. Writes:

    `var["cellmentor_gene"]` (genes)
        Whether the gene is a marker.
    """
    matrix = Matrix(layer, use_raw, gene_symbols, values)
    return mark_markers(
        adata,
        label_key,
        flavor,
        matrix,
        batch_key=batch_key,
        include=include,
        mask_var=mask_var,
        max_cells=max_cells,
        key=key_added,
        n_jobs=n_jobs,
        rng=rng,
        copy=copy,
    )
