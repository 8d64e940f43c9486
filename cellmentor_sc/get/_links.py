"""`get.label_links`."""

from __future__ import annotations

import pandas as pd
from anndata import AnnData

from .._arguments import Matrix, Seed, Values
from .._docs import shared_parameters
from .._transfer.adata.links import find_links, read_study_types


@shared_parameters
def label_links(
    adata: AnnData,
    label_key: str,
    study_key: str,
    *,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    values: Values | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Match the cell types of several studies by their expression, without reading their names. See :doc:`/atlas`.

    Parameters
    ----------
    adata
        The studies, as `anndata.concat` joins them. Each may have its own scale and, with `join="outer"`, genes.
    label_key
        The column of `obs` with each study's own names for its types.
    study_key
        The column of `obs` with each cell's study.
    {matrix}
    {n_jobs}
    {rng}

    Returns
    -------
    A row for each link: `study`, `label`, `relation` (`"same"`, `"contains"` or `"within"`), `other_study`,
    `other_label`, and a `score` from 0 to 1. `study` is the earlier among the categories of `study_key`.
    """
    matrix = Matrix(layer, use_raw, gene_symbols, values)
    return find_links(adata, read_study_types(adata, label_key, study_key), matrix, n_jobs, rng)
