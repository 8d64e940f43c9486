"""The leading principal components of some rows, without making them dense."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, eigsh

from .._data.csr import with_values
from .._runtime import row_slices
from .rows import Rows

# Up to this many rows or features, a full decomposition is quicker than ARPACK.
_FEW = 256
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Components:
    """A PCA of some rows on the features at the positions `features`."""

    features: np.ndarray
    centre: np.ndarray
    loadings: np.ndarray
    variances: np.ndarray
    total_variance: float
    scores: np.ndarray

    @property
    def count(self) -> int:
        """The number of components."""
        return len(self.variances)

    @property
    def variance_ratio(self) -> np.ndarray:
        """Each component's share of the variance."""
        return self.variances / max(self.total_variance, np.finfo(float).tiny)


def principal_components(
    rows: Rows, members: np.ndarray, features: np.ndarray, names: np.ndarray, count: int
) -> Components:
    """Find up to `count` components, each with its largest loading positive. `names` are those of `features`."""
    count, everyone = min(count, len(features), len(members) - 1), np.arange(len(members))
    rows = rows if np.array_equal(members, rows.everyone) else rows.take(members)
    rows = rows if len(features) == rows.stored.shape[1] else rows.keep(features)
    centre = rows.means(everyone)
    total = (rows.squared_norms(everyone).sum() - len(members) * centre @ centre) / (len(members) - 1)
    if total < 1e-12 * (1 + centre @ centre):
        loadings, squares = np.eye(len(features), count), np.zeros(count)
    elif min(rows.stored.shape) <= _FEW:
        loadings, squares = _by_products(rows, centre, count)
    else:
        loadings, squares = _by_lanczos(rows, centre, count)
    variances = squares / (len(members) - 1)

    # Two features alone have loadings of equal size, so near ties go to the first name.
    by_name = np.argsort(names)
    largest = by_name[np.abs(loadings[by_name]).round(9).argmax(axis=0)]
    loadings = loadings * np.sign(loadings[largest, np.arange(count)])
    scores = rows.project(everyone, loadings) - centre @ loadings
    return Components(features, centre, loadings, variances, float(max(total, variances.sum())), scores)


def _by_products(rows: Rows, centre: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the leading axes and their sums of squares, by a full decomposition along the shorter side."""
    n_rows, n_features = rows.stored.shape
    features = np.arange(n_features)
    if n_rows < n_features:
        centred = rows.columns(rows.everyone, features, float) - centre
        _, vectors = linalg.eigh(centred @ centred.T, subset_by_index=(n_rows - count, n_rows - 1))
        axes, sizes, _ = linalg.svd(centred.T @ vectors, full_matrices=False)
        return axes, sizes**2
    blocks = (rows.columns(rows.everyone[part], features, float) - centre for part in row_slices(n_rows, _ROWS_AT_ONCE))
    squares, axes = linalg.eigh(sum(block.T @ block for block in blocks))
    return axes[:, ::-1][:, :count], np.maximum(squares[::-1][:count], 0)


def _by_lanczos(rows: Rows, centre: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Do the same by ARPACK. scikit-learn's PCA cannot take a background that differs by batch."""
    stored, offsets = rows.stored, rows.background - centre
    stored = with_values(stored, stored.data.astype(float))

    def scatter(axis: np.ndarray) -> np.ndarray:
        scores = stored @ axis + (offsets @ axis)[rows.batches]
        return stored.T @ scores + np.bincount(rows.batches, scores, len(offsets)) @ offsets

    operator = LinearOperator((len(centre), len(centre)), scatter, dtype=float)
    squares, axes = eigsh(operator, count, v0=np.random.default_rng(0).normal(size=len(centre)), tol=1e-8)
    return axes[:, ::-1], np.maximum(squares[::-1], 0)
