"""`pp.estimate_rank`."""

from __future__ import annotations

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from .._data import slots
from .._data.access import check_writable, recorded
from .._data.matrix.sample import Seed, masked_genes, shuffled_cells
from .._data.matrix.scale import Values
from .._data.ownership import check_free, commit_ours
from .._docs import shared_parameters
from .._nmf import rank
from .._runtime import threads
from .._transfer.adata.format import rank_entry


@shared_parameters
def estimate_rank(
    adata: AnnData,
    *,
    mask_var: str | ArrayLike | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    values: Values | None = None,
    key_added: str = slots.RANK,
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Count the components of the data that stand above its noise.

    The counts are biwhitened, their spectrum is set against the Marchenko-Pastur law, and the components above its
    edge are counted if they rest on particular genes. It uses at most 4,000 cells and the 3,000 best-detected genes.

    Parameters
    ----------
    adata
        The cells. No labels are needed.
    mask_var
        The genes to use, such as `"cellmentor_gene"`: a boolean array, or the name of such a column of `var`.
    {matrix}
    key_added
        The entry of `uns` to write.
    {n_jobs}
    {rng}
    {copy}

    Returns
    -------
    The copy if `copy=True`, or else `None`. Writes:

    `uns["cellmentor_rank"]`
        `rank`, which is 0 for pure noise; the spectrum, as `eigenvalues` and `is_localised` (components), with the
        law's `edge` and `aspect_ratio`; the `variance_model` chosen, `"poisson"` or `"quadratic"`, with its
        `quadratic_share` and its `ks_distance` from the law; and `params`.
    """
    check_writable(adata, copy=copy)
    check_free(adata, key_added, None, uns=[key_added])
    sample = shuffled_cells(
        adata,
        np.random.default_rng(rng),
        layer=layer,
        use_raw=use_raw,
        gene_symbols=gene_symbols,
        values=values,
        n_jobs=n_jobs,
    )
    sample = sample.subset(np.arange(len(sample.rows)) < rank.MOST_CELLS)
    linear = sample.read(masked_genes(adata, sample.cells, mask_var), n_jobs)
    with threads(n_jobs) as pool:
        estimate = rank.estimate_rank(linear, pool)
    params = recorded(mask_var=mask_var, rng=rng, gene_symbols=gene_symbols, **sample.cells.params())
    return commit_ours(adata, copy=copy, uns={key_added: {**rank_entry(estimate), "params": params}})
