"""What the first cohort looked like: to notice rows on another scale, and to stand in for missing features.

The cohort is summed up by probabilistic PCA (Tipping and Bishop 1999): a few patterns, and equal noise on top.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .pca import Components
from .rows import Rows

_ROWS_PER_PATTERN = 10
_SLACK = 1.25
_LEAST_NOISE = 1e-3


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
