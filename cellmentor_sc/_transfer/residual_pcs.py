"""The principal axes of what neither the reference's types nor a query's batches explain.

The factors cannot show a difference that the reference never had, such as that of a new type from its relatives.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from .._data.classes import Classes

N_RESIDUAL_PCS = 10
MOST_CELLS = 5000

_NOISE_AXIS = 30
_WEIGHT = 0.8
_BATCH_PRIOR_CELLS = 2
_TYPE_PRIOR_CELLS = 10


def fit_residual_pcs(normalised: sparse.csr_matrix, probabilities: np.ndarray, batches: Classes) -> np.ndarray:
    """Return genes x `N_RESIDUAL_PCS`, each axis weighted by how far it stands above the noise."""
    axes = np.zeros((normalised.shape[1], N_RESIDUAL_PCS), dtype=np.float32)
    if min(normalised.shape) >= 2 * _NOISE_AXIS:
        rest = unexplained(normalised.toarray(), probabilities, batches)
        _, values, vectors = randomized_svd(rest, _NOISE_AXIS, transpose=False, random_state=0)
        # The floor is for cells that repeat each other, and so have no noise.
        spreads = np.maximum(values / np.sqrt(len(rest)), 0.1)
        signal = np.sqrt(1 - (spreads[-1] / spreads[:N_RESIDUAL_PCS]) ** 2)
        axes[:] = vectors[:N_RESIDUAL_PCS].T * signal * _WEIGHT / spreads[-1]
    return axes


def unexplained(values: np.ndarray, probabilities: np.ndarray, batches: Classes) -> np.ndarray:
    """Take out each type's mean and then, as far as a batch has the cells to show them, its own and its types'."""
    rest = _without_types(values - values.mean(axis=0), probabilities, 1)
    for cells in batches.members():
        centred = rest[cells] - rest[cells].sum(axis=0) / (len(cells) + _BATCH_PRIOR_CELLS)
        rest[cells] = _without_types(centred, probabilities[cells], _TYPE_PRIOR_CELLS)
    return rest


def _without_types(values: np.ndarray, probabilities: np.ndarray, prior_cells: float) -> np.ndarray:
    """Return the residuals of a ridge regression, solved over the cells or over the types, whichever are fewer."""
    shares, (n_cells, n_types) = probabilities.astype(np.float64), probabilities.shape
    if n_cells < n_types:
        return np.linalg.solve(shares @ shares.T / prior_cells + np.eye(n_cells), values).astype(values.dtype)
    means = np.linalg.solve(shares.T @ shares + prior_cells * np.eye(n_types), probabilities.T @ values)
    return values - probabilities @ means.astype(values.dtype)
