"""`get.evidence`."""

from __future__ import annotations

import pandas as pd
from anndata import AnnData

from .._arguments import Matrix, Values
from .._docs import shared_parameters
from .._transfer.adata.evidence import Groups, read_evidence
from ..datasets._lookup import AnyModel, find_model


@shared_parameters
def evidence(
    query: AnnData,
    model: AnyModel,
    groupby: str | None = None,
    *,
    groups: Groups | None = None,
    n_genes: int | None = 10,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    values: Values | None = None,
    key: str | None = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """List the genes that speak for and against the label of each cluster.

    A group is set beside the reference's cells of its label, or of its best match if it is mostly Unknown. What the
    groups with other labels show too is put down to the platform or the condition, so pass the whole query, and choose
    by `groups`. Only genes that both sides have measured are judged. See :doc:`/evidence`.

    Parameters
    ----------
    {evidence}
    n_genes
        The most genes of each kind for each group. `None` lists all.
    {matrix_again}
    {key}
    {n_jobs}

    Returns
    -------
    A row for each group and gene, with the strongest of each kind first:

    `group`, `gene`
        The gene is named as in the model.
    `kind`
        `"supports"` if it is higher in the type than in the runner-up, and the group has it too; `"missing"` for a
        marker of the type that the group lacks; `"unexpected"` if the group has far more of it than the type.
    `score`
        The log2 fold change, times the share of cells that show the gene on the higher side.
    `query_mean`, `reference_mean`, `runner_up_mean`
        The mean of log1p of counts per 10,000: in the group, in its type, and in the runner-up.
    `query_detection`, `reference_detection`
        The share of cells that show the gene.
    `reference_type`, `runner_up`
        The labels that the group is set beside.
    """
    matrix = Matrix(layer, use_raw, gene_symbols, values)
    model = model if isinstance(model, AnnData) else find_model(model)
    return read_evidence(query, model, groupby, groups, n_genes, matrix, key, n_jobs).genes
