"""`pp.marker_genes`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from .._data import slots
from .._data.access import check_writable
from .._data.matrix.sample import Seed, masked_genes, named_genes, shuffled_cells
from .._data.matrix.scale import Values
from .._data.matrix.source import var_positions
from .._data.ownership import check_ours, commit_ours
from .._docs import shared_parameters
from .._nmf.settings import Flavor, resolve_settings
from .._transfer.adata.training import MAX_CELLS, learn_types, marker_mask, read_reference_columns, read_training
from .._transfer.profiles import GeneChoice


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
    check_writable(adata, copy=copy)
    check_ours(adata, var=[slots.check_key(key_added)])
    settings = resolve_settings(flavor)
    columns = read_reference_columns(adata, label_key, batch_key)
    sample = shuffled_cells(
        adata,
        np.random.default_rng(rng),
        layer=layer,
        use_raw=use_raw,
        gene_symbols=gene_symbols,
        values=values,
        batches=columns.batches,
        n_jobs=n_jobs,
    )
    genes = GeneChoice(named_genes(sample.cells, include), masked_genes(adata, sample.cells, mask_var))
    reference = read_training(sample, columns, max_cells, n_jobs)
    markers = marker_mask(learn_types(reference, genes, settings, n_jobs).fitter, settings)
    is_marker = var_positions(adata, sample.cells.genes[markers], gene_symbols) >= 0
    return commit_ours(adata, copy=copy, var={key_added: is_marker})
