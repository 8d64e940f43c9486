"""`tl.audit_labels`."""

from __future__ import annotations

import pandas as pd
from anndata import AnnData

from ..._arguments import Matrix, Seed, Values
from ..._docs import shared_parameters
from ..._transfer.adata.audit import doubted_labels


@shared_parameters
def audit_labels(
    adata: AnnData,
    label_key: str,
    *,
    max_probability: float = 0.2,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    values: Values | None = None,
    key: str | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """List the cells whose given label the model doubts.

    A query that :func:`project` has labelled is judged by its probabilities. Any other object is judged against
    itself: a model is fitted to `label_key`, and each cell is scored by a part of it that has not seen that cell.
    If :func:`cellmentor` has run, that fit takes its batches and its matrix. `adata` is not changed.

    Parameters
    ----------
    adata
        A reference, or a projected query with labels of its own.
    label_key
        The column of `obs` with the labels to check. Those that the model does not know are passed over, and so are
        cells with no counts on its genes.
    max_probability
        A label is doubted if another is likelier and its own probability is no higher than this. Wrong labels of one
        kind vouch for each other, so a much lower value finds only those that were given at random.
    {matrix}
    {key}
    {n_jobs}
    {rng}

    Returns
    -------
    One row for each doubted cell, the least likely label first, indexed by the cell's name: its `position` in
    `adata`, its `given` label and the `suggested` one, and `given_probability` and `suggested_probability`.
    """
    matrix = Matrix(layer, use_raw, gene_symbols, values)
    return doubted_labels(adata, label_key, max_probability, matrix, key, n_jobs, rng)
