"""Telling batches from classes in a reference, where the two are unevenly crossed."""

from __future__ import annotations

import numpy as np

_PRIOR_CELLS = 20


def batch_offsets(class_sums: np.ndarray, batch_sums: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Fit value = class mean + batch offset, from sums and the classes x batches table, and return the offsets.

    Only the offsets are shrunk, so a difference that could be either one is put down to the classes.
    """
    batch_sizes = table.sum(axis=0) + _PRIOR_CELLS
    shares = table / batch_sizes
    normal_matrix = np.diag(table.sum(axis=1) + 1e-9) - shares @ table.T
    class_means = np.linalg.solve(normal_matrix, class_sums - shares @ batch_sums)
    return (batch_sums - table.T @ class_means) / batch_sizes[:, None]
