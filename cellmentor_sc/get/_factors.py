"""`get.factor_genes` and `get.usage`."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData

from .._arguments import whole_number
from .._data.entries import StoredModel
from .._programs.adata.factors import Factors, factor_positions, read_gene_scores, read_usage


def factor_genes(
    adata: AnnData | StoredModel, factors: Factors | None = None, *, n_genes: int | None = 50, key: str | None = None
) -> pd.DataFrame:
    """List the genes that characterise each factor or program, the best first.

    A gene scores by its weight in the factor, set against its weight in a typical cell, so genes that every cell
    expresses do not lead. A factor that is marked `(spare)` changes with the seed: do not interpret its genes.
    In a program, a gene scores by how closely it follows the program within types.

    Parameters
    ----------
    adata
        A reference, or what :func:`~cellmentor_sc.read_model` returns. For a projected query, only the genes that it
        has are ranked.
    factors
        The factors to list, by number from 1, as `"F3"`, or by their whole names. By default, all.
    n_genes
        The most genes for each factor. `None` lists all that score above zero.
    key
        `"programs"` for those of :func:`~cellmentor_sc.tl.programs`, or any other `key_added`. By default, a model's
        factors if there are any.

    Returns
    -------
    A row for each factor and gene, under the column names of a decoupler network: `source` is the factor, `target`
    the gene, and `weight` its score.
    """
    if n_genes is not None:
        whole_number("n_genes", n_genes)
    found = read_gene_scores(adata, key)
    chosen = factor_positions(factors, found.names)
    genes, scores = found.top(chosen, n_genes)
    names = np.array(found.names, dtype=object)[chosen]
    listed = scores > 0
    return pd.DataFrame({"source": names.repeat(listed.sum(axis=1)), "target": genes[listed], "weight": scores[listed]})


def usage(adata: AnnData, factors: Factors | None = None, *, key: str | None = None) -> pd.DataFrame:
    """Return how much each cell uses each factor or program, under their names.

    Parameters
    ----------
    adata
        A reference, a projected query, or cells with programs.
    factors
        The factors to return, by number from 1, as `"F3"`, or by their whole names. By default, all.
    key
        `"programs"` for those of :func:`~cellmentor_sc.tl.programs`, or any other `key_added`. By default, a model's
        factors if there are any.

    Returns
    -------
    Cells x factors.
    """
    found = read_usage(adata, key)
    chosen = factor_positions(factors, found.names)
    return pd.DataFrame(np.asarray(found.matrix)[:, chosen], adata.obs_names, [found.names[at] for at in chosen])
