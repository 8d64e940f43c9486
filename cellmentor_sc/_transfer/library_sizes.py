"""Each type's mean library size, which turns its share of a sample's RNA into its share of the cells."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from .._data.classes import Classes

# Of a cell's genes, over half have one molecule. Of those of a bulk profile or of TPM, few have the lowest value.
_SINGLE_COUNTS = 0.25
_CELLS_TO_TELL = 25


def library_sizes(
    linear: sparse.csr_matrix, totals: np.ndarray, classes: Classes, batches: Classes, weights: np.ndarray
) -> np.ndarray:
    """Fit total = the type's size x the batch's depth, and return the sizes at the mean depth.

    Normalised counts are first brought back to whole ones. Values with no counts behind them keep their totals.
    """
    lowest = np.minimum.reduceat(linear.data, linear.indptr[:-1])
    few = np.flatnonzero(batches.ranks() < _CELLS_TO_TELL)
    singles = [np.mean(linear.data[linear.indptr[at] : linear.indptr[at + 1]] < 1.01 * lowest[at]) for at in few]
    has_counts = batches.subset(few).means(np.array(singles)[:, None])[:, 0] > _SINGLE_COUNTS
    totals = np.where(has_counts[batches.codes], totals / lowest, totals)
    sizes = classes.table(batches, weights)
    sums, depths = classes.table(batches, weights * totals), np.ones(batches.count)
    # Each cell counts alike, however deep its batch is.
    for _ in range(20):
        levels = (sums / depths).sum(axis=1) / np.maximum(sizes.sum(axis=1), 1e-30)
        depths = np.maximum(sums.sum(axis=0), 1e-30) / np.maximum(levels @ sizes, 1e-30)
    return np.maximum(levels * np.exp(np.average(np.log(depths), weights=sizes.sum(axis=0))), 1e-30)
