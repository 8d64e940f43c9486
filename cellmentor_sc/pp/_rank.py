"""`pp.estimate_rank`."""

from __future__ import annotations

from anndata import AnnData
from numpy.typing import ArrayLike

from .._arguments import Matrix, Seed, Values
from .._data import slots
from .._docs import shared_parameters
from .._transfer.adata.preparation import record_rank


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
    matrix = Matrix(layer, use_raw, gene_symbols, values)
    return record_rank(adata, mask_var, matrix, key=key_added, n_jobs=n_jobs, rng=rng, copy=copy)
