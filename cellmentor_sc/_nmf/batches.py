"""Telling batches from classes in a reference, where the two are unevenly crossed."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from .classes import Classes

_PRIOR_CELLS = 20
_SCALING_STEPS = 10


def batch_offsets(class_sums: np.ndarray, batch_sums: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Fit value = class mean + batch offset, from sums and the classes x batches table, and return the offsets.

    Only the offsets are shrunk, so a difference that could be either one is put down to the classes.
    """
    batch_sizes = table.sum(axis=0) + _PRIOR_CELLS
    shares = table / batch_sizes
    normal_matrix = np.diag(table.sum(axis=1) + 1e-9) - shares @ table.T
    class_means = np.linalg.solve(normal_matrix, class_sums - shares @ batch_sums)
    return (batch_sums - table.T @ class_means) / batch_sizes[:, None]


def levelled(cells: sparse.csr_matrix, classes: Classes, batches: Classes) -> sparse.csr_matrix:
    """Rescale each class's genes to what they would be in an average batch, by mean = class level x batch gain.

    A class that only one study has would otherwise put that study into its factor. The differences between batches
    within a class are left in, so that the spare factors learn them and the classifier can discount them.
    """
    if batches.count == 1:
        return cells
    table, class_sums, batch_sums = classes.table(batches), classes.sums(cells), batches.sums(cells)
    prior = _PRIOR_CELLS * batch_sums.sum(axis=0) / cells.shape[0] + 1e-9
    gains = np.ones_like(batch_sums)
    for _ in range(_SCALING_STEPS):
        gains = (batch_sums + prior) / (table.T @ (class_sums / (table @ gains)) + prior)
        gains /= np.average(gains, axis=0, weights=batches.sizes)
    scales = (classes.sizes[:, None] / (table @ gains)).astype(cells.dtype)
    values = cells.data * scales[np.repeat(classes.codes, np.diff(cells.indptr)), cells.indices]
    return sparse.csr_matrix((values, cells.indices, cells.indptr), cells.shape)
