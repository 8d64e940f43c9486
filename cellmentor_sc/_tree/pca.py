"""The leading principal components of some rows, without making them dense.

A first cohort is summed up by probabilistic PCA (Tipping and Bishop 1999): a few patterns, and equal noise on top. That
notices rows on another scale, and stands in for missing features.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, eigsh

from .._data.csr import with_values
from .._runtime import row_slices
from .rows import Rows

# Up to this many rows or features, a full decomposition is quicker than ARPACK.
_FEW = 256
_ROWS_AT_ONCE = 4096
_ROWS_PER_PATTERN = 10
_SLACK = 1.25
_LEAST_NOISE = 1e-3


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
        return len(self.variances)

    @property
    def variance_ratio(self) -> np.ndarray:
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


@dataclass(frozen=True)
class ProbabilisticPCA:
    """The covariance `patterns @ patterns.T + noise * I`, and the range of the cohort's distances under it."""

    patterns: np.ndarray
    noise: float
    nearest: float = 0.0
    farthest: float = np.inf

    def distances(self, rows: Rows, measured: np.ndarray) -> np.ndarray:
        """Return each row's squared Mahalanobis distance from the centre, per measured feature."""
        along = rows.project(rows.everyone, self.patterns * measured[:, None])
        explained = np.sum(along @ self._inverse(measured) * along, axis=1)
        return (rows.squared_norms(rows.everyone) - explained) / (self.noise * measured.sum())

    def outside(self, rows: Rows, measured: np.ndarray, noisiness: float = 1) -> np.ndarray:
        """Mark the rows that lie further from the centre, or nearer to it, than any of the cohort did.

        Those of a platform that is `noisiness` times as noisy may lie that much further out.
        """
        distances = self.distances(rows, measured)
        return (distances > self.farthest * _SLACK * noisiness) | (distances < self.nearest / _SLACK - 1e-9)

    def unexplained(self, row: np.ndarray, measured: np.ndarray) -> float:
        """Return the mean square, in units of the noise, of what the patterns leave of one row."""
        seen, values = self.patterns[measured], row[measured]
        return float(np.mean((values - seen @ (self._inverse(measured) @ (values @ seen))) ** 2) / self.noise)

    def without_missing(self, weights: np.ndarray, measured: np.ndarray) -> np.ndarray:
        """Move the weight of each missing feature to the measured ones that predict it."""
        if measured.all():
            return weights
        lost = self.patterns[~measured].T @ weights[~measured]
        return (weights + self.patterns @ (self._inverse(measured) @ lost)) * measured

    def _inverse(self, measured: np.ndarray) -> np.ndarray:
        seen = self.patterns[measured]
        return np.linalg.inv(seen.T @ seen + self.noise * np.eye(seen.shape[1]))


def fit_ppca(rows: Rows, root: Components) -> ProbabilisticPCA:
    """Sum up a cohort, from the PCA of all its rows and features."""
    n_rows, n_features = rows.stored.shape
    count = min(root.count, max(1, n_rows // _ROWS_PER_PATTERN), n_features - 1)
    variances = root.variances[:count]
    noise = max((root.total_variance - variances.sum()) / (n_features - count), _LEAST_NOISE)
    ppca = ProbabilisticPCA(root.loadings[:, :count] * np.sqrt(np.maximum(variances - noise, 0)), float(noise))
    distances = ppca.distances(rows, np.ones(n_features, dtype=bool))
    return replace(ppca, nearest=float(distances.min()), farthest=float(distances.max() * optimism(n_rows, count)))


def optimism(n_rows: int, n_patterns: int) -> float:
    """Return how much further out new rows lie than those that the centre and the patterns were fitted to."""
    return (n_rows + 1) / (n_rows - 1 - n_patterns)
