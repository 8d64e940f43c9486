"""`pp.map_genes` and `pp.orthologs`: other names for the same genes."""

from __future__ import annotations

import pandas as pd
from anndata import AnnData

from .._arguments import shared_parameters
from .._data import slots
from .._data.gene_maps import write_orthologs, write_symbols


@shared_parameters
def map_genes(
    adata: AnnData, *, gene_symbols: str | None = None, key_added: str = slots.SYMBOL, copy: bool = False
) -> AnnData | None:
    """Name each human or mouse gene by today's symbol, from an Ensembl id, an Entrez id or an earlier symbol.

    Models and trees match such names by themselves. Use this to join studies, or to have symbols in plots.

    Parameters
    ----------
    adata
        Cells or patients.
    gene_symbols
        The column of `var` with the ids or symbols, in place of `var_names`.
    key_added
        The column of `var` to write.
    {copy}

    Returns
    -------
    The copy if `copy=True`, or else `None`. Writes:

    `var["symbol"]` (genes)
        The symbol, or a missing value for a name that is not known or that several genes have had. `raw.var` gets the
        column too.
    """
    return write_symbols(adata, gene_symbols, key_added, copy=copy)


@shared_parameters
def orthologs(
    adata: AnnData,
    to: str = "human",
    *,
    table: pd.DataFrame | None = None,
    gene_symbols: str | None = None,
    key_added: str = slots.ORTHOLOG,
    copy: bool = False,
) -> AnnData | None:
    """Name each gene by its orthologue in another species, to pass as `gene_symbols="ortholog"`.

    Parameters
    ----------
    adata
        Cells or patients of one species.
    to
        The other species: `"human"` or `"mouse"`, or a column of your own `table`.
    table
        A column of gene names for each species, and a row for each pair. By default, Ensembl's one-to-one orthologues
        of mouse and human, as symbols. A gene with several orthologues gets none; several genes may share one.
    gene_symbols
        The column of `var` with the gene names, in place of `var_names`.
    key_added
        The column of `var` to write.
    {copy}

    Returns
    -------
    The copy if `copy=True`, or else `None`. Writes:

    `var["ortholog"]` (genes)
        The orthologue's name, or a missing value. `raw.var` gets the column too, for calls that read `raw`.
    """
    return write_orthologs(adata, to, table, gene_symbols, key_added, copy=copy)
