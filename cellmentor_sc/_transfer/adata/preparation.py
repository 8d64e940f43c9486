"""The two steps of a fit that can be run by themselves: choosing the markers, and estimating the rank."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from ..._arguments import Matrix, Seed
from ..._data import slots
from ..._data.access import check_writable, recorded
from ..._data.matrix.sample import masked_genes, named_genes, shuffled_cells
from ..._data.matrix.source import var_positions
from ..._data.ownership import check_free, check_ours, commit_ours
from ..._nmf import rank
from ..._nmf.settings import Flavor, resolve_settings
from ..._runtime import threads
from ..profiles import GeneChoice
from .format import rank_entry
from .training import learn_types, marker_mask, read_reference_columns, read_training


def mark_markers(
    adata: AnnData,
    label_key: str,
    flavor: Flavor,
    matrix: Matrix,
    *,
    batch_key: str | None,
    include: str | Sequence[str],
    mask_var: str | ArrayLike | None,
    max_cells: int | None,
    key: str,
    n_jobs: int | None,
    rng: Seed,
    copy: bool,
) -> AnnData | None:
    """Do all of `pp.marker_genes`."""
    check_writable(adata, copy=copy)
    check_ours(adata, var=[slots.check_key(key)])
    settings, columns = resolve_settings(flavor), read_reference_columns(adata, label_key, batch_key)
    sample = shuffled_cells(adata, rng, matrix, columns.batches, n_jobs)
    genes = GeneChoice(named_genes(sample.cells, include), masked_genes(adata, sample.cells, mask_var))
    training = read_training(sample, columns, max_cells)
    markers = marker_mask(learn_types(training, genes, settings, n_jobs).fitter, settings)
    is_marker = var_positions(adata, sample.cells.genes[markers], matrix.gene_symbols) >= 0
    return commit_ours(adata, copy=copy, var={key: is_marker})


def record_rank(
    adata: AnnData,
    mask_var: str | ArrayLike | None,
    matrix: Matrix,
    *,
    key: str,
    n_jobs: int | None,
    rng: Seed,
    copy: bool,
) -> AnnData | None:
    """Do all of `pp.estimate_rank`."""
    check_writable(adata, copy=copy)
    check_free(adata, key, None, uns=[key])
    sample = shuffled_cells(adata, rng, matrix, None, n_jobs)
    sample = sample.subset(np.arange(len(sample.rows)) < rank.MOST_CELLS)
    linear = sample.read(masked_genes(adata, sample.cells, mask_var))
    with threads(n_jobs) as pool:
        estimate = rank.estimate_rank(linear, pool)
    params = recorded(mask_var=mask_var, rng=rng, gene_symbols=matrix.gene_symbols, **sample.cells.params())
    return commit_ours(adata, copy=copy, uns={key: {**rank_entry(estimate), "params": params}})
