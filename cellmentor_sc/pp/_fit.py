"""The two steps of a fit that can be run by themselves: choosing the markers, and estimating the rank."""

from __future__ import annotations

from collections.abc import Sequence

from anndata import AnnData
from numpy.typing import ArrayLike

from .._arguments import Matrix, Seed, Values, shared_parameters
from .._data import slots
from .._data.access import check_writable
from .._data.ownership import check_free, check_ours, commit_ours
from .._nmf.settings import Flavor
from .._transfer.adata.fit import find_markers, record_rank
from .._transfer.adata.training import MAX_CELLS, FitOptions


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
    {label_key, include}
    flavor
        `"default"` ranks genes by the difference of means over their spread, and `"paper"` by that of medians.
    {reference_batch_key, max_cells}
    mask_var
        The genes to choose among: a boolean array, or the name of such a column of `var`.
    {matrix}
    key_added
        The column of `var` to write.
    {n_jobs, rng, copy}

    Returns
    -------
    The copy if `copy=True`, or else `None`. Writes:

    `var["cellmentor_gene"]` (genes)
        Whether the gene is a marker.
    """
    check_writable(adata, copy=copy)
    check_ours(adata, var=[slots.check_key(key_added)])
    options = FitOptions(label_key, batch_key, max_cells, rng, mask_var, include, flavor)
    is_marker = find_markers(adata, options, Matrix(layer, use_raw, gene_symbols, values), n_jobs)
    return commit_ours(adata, copy=copy, var={key_added: is_marker})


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
    {n_jobs, rng, copy}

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
    entry = record_rank(adata, mask_var, Matrix(layer, use_raw, gene_symbols, values), n_jobs, rng)
    return commit_ours(adata, copy=copy, uns={key_added: entry})
