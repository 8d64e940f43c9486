"""Cells scaled to one total, and the genes that vary within their types."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from .._data.classes import Classes
from .._data.csr import with_values
from .._nmf.normalisation import TOTAL
from .._transfer.gene_sums import SQUARES, VALUES, gene_sums

_N_VARIABLE = 2000
_FEWEST_CELLS = 10
_LEAST_SHARE_OF_CELLS = 0.005


def per_total(linear: sparse.csr_matrix, totals: np.ndarray) -> sparse.csr_matrix:
    """Scale each cell to one total. There is no log, so a mixture of cells stays the sum of its parts."""
    factors = (TOTAL / np.where(totals > 0, totals, 1)).astype(np.float32)
    values = linear.data * factors.repeat(np.diff(linear.indptr))
    return with_values(linear, values)


def moments(cells: sparse.csr_matrix, classes: Classes, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted mean of each type, and each gene's weighted sum of squares about those means."""
    sums = gene_sums(cells, classes, values=cells, weights=weights, totals=np.ones(len(weights)))
    means = sums[VALUES] / np.bincount(classes.codes, weights)[:, None]
    return means, (sums[SQUARES] - means * sums[VALUES]).sum(axis=0)


def gene_dispersions(cells: sparse.csr_matrix, classes: Classes, weights: np.ndarray) -> np.ndarray:
    """Return each gene's variance within types over its mean, or 0 if it is constant or too rarely seen to judge."""
    (means, scatter), sizes = moments(cells, classes, weights), np.bincount(classes.codes, weights)
    is_seen = cells.getnnz(axis=0) >= max(_FEWEST_CELLS, _LEAST_SHARE_OF_CELLS * cells.shape[0])
    is_usable = is_seen & (scatter > 1e-6 * (sizes @ means**2))
    return np.divide(scatter, sizes @ means, out=np.zeros_like(scatter), where=is_usable)


def most_variable(dispersions: np.ndarray) -> np.ndarray:
    """Mark the usable genes with the highest dispersion."""
    return (dispersions > 0) & (dispersions >= np.sort(dispersions)[-_N_VARIABLE:][0])
