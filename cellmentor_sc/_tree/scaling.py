"""From log values to the tree's own scale: by the stored centres and spread, or by matching quantiles."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._runtime import kernel, row_slices
from .rows import Rows

LIMIT = 5.0
_LEVELS = (np.arange(51) + 0.5) / 51
_MOST_ROUNDS = 100
_SAMPLE_ROWS = 2000
_FEATURES_AT_ONCE = 1024


@dataclass(frozen=True)
class Scaling:
    """Centre each feature, divide all by one spread, and clip to ±`limit`."""

    centre: np.ndarray
    spread: float
    limit: float

    def __call__(self, values: sparse.csr_matrix, measured: np.ndarray) -> Rows:
        """Scale rows. A missing value, and a feature that is not `measured`, get the centre."""
        scaled = self._scale(values.data, self.centre[values.indices])
        return _as_rows(values, scaled, self._scale(0.0, self.centre) * measured)

    def of_table(self, values: np.ndarray) -> np.ndarray:
        """Scale a dense table that has a row for each feature."""
        return self._scale(values, self.centre[:, None])

    def undo(self, scaled: float, feature: int) -> float:
        """Return the value of a feature that is scaled to `scaled`."""
        return float(scaled * self.spread + self.centre[feature])

    def _scale(self, values: np.ndarray | float, centres: np.ndarray) -> np.ndarray:
        return np.clip((values - centres) / self.spread, -self.limit, self.limit)


@dataclass(frozen=True)
class QuantileMap:
    """Send each feature's quantiles `source` to the scaled values `target`, and interpolate between them."""

    source: np.ndarray
    target: np.ndarray

    def __call__(self, values: sparse.csr_matrix, measured: np.ndarray) -> Rows:
        """Scale rows, as `Scaling` does."""
        features = np.arange(len(measured), dtype=np.int32)
        background = _interpolate(np.zeros(len(measured), dtype=values.dtype), features, self.source, self.target)
        scaled = _interpolate(values.data, values.indices, self.source, self.target)
        return _as_rows(values, scaled, background * measured)


def fit_scaling(values: sparse.csr_matrix, limit: float) -> Scaling:
    """Find the centres and the spread of the clipped values, by clipping and measuring in turn.

    The spread is taken over the non-zero values, so that it does not shrink with the share of zeros in single cells.
    """
    n_rows, n_features = values.shape
    n_stored = np.bincount(values.indices, minlength=n_features)
    n_missing = np.bincount(values.indices[np.isnan(values.data)], minlength=n_features)
    n_zeros, n_known = n_rows - n_stored, np.maximum(n_rows - n_missing, 1)
    centre, spread = np.zeros(n_features), np.inf
    for _ in range(_MOST_ROUNDS):
        sums, squares = _clipped_moments(values.data, values.indices, centre, limit * spread)
        at_zero = np.clip(-centre, -limit * spread, limit * spread)
        shift = (sums + n_zeros * at_zero) / n_known
        scatter = np.sum(squares + n_zeros * at_zero**2 - n_known * shift**2)
        last, centre = spread, centre + shift
        spread = float(np.sqrt(max(scatter, 0) / max(np.sum(n_stored - n_missing), 1)))
        if spread == 0 or max(abs(last - spread), np.abs(shift).max()) < 1e-3 * spread:
            break
    return Scaling(centre, spread, limit)


def even_sample(sizes: np.ndarray) -> np.ndarray:
    """Mark enough rows for quantiles, evenly along their `sizes`, so that the order of rows plays no part."""
    ranks = np.linspace(0, len(sizes) - 1, min(len(sizes), _SAMPLE_ROWS)).round().astype(int)
    chosen = np.zeros(len(sizes), dtype=bool)
    chosen[np.argsort(sizes, kind="stable")[ranks]] = True
    return chosen


def quantiles(values: sparse.csr_matrix) -> np.ndarray:
    """Return features x levels: the quantiles of the known values, and zeros for a feature that has none."""
    by_feature, parts = values.T.tocsr(), []
    for features in row_slices(values.shape[1], _FEATURES_AT_ONCE):
        ordered = np.sort(by_feature[features].toarray(), axis=1)
        places = (_LEVELS * np.sum(~np.isnan(ordered), axis=1, keepdims=True)).astype(int)
        parts.append(np.nan_to_num(np.take_along_axis(ordered, places, axis=1)))
    return np.concatenate(parts)


def match_quantiles(sample: sparse.csr_matrix, target: np.ndarray) -> QuantileMap:
    """Map the quantiles of `sample` to `target`. Tied quantiles, such as zeros, go to the mean of their targets."""
    source = quantiles(sample)
    ties = np.cumsum(np.diff(source, axis=1, prepend=-np.inf) > 0) - 1
    means = np.bincount(ties, target.ravel()) / np.bincount(ties)
    return QuantileMap(source, means[ties].reshape(source.shape))


def _as_rows(values: sparse.csr_matrix, scaled: np.ndarray, background: np.ndarray) -> Rows:
    scaled[np.isnan(scaled)] = 0
    data = (scaled - background[values.indices]).astype(np.float32)
    return Rows(sparse.csr_matrix((data, values.indices, values.indptr), shape=values.shape), background)


@kernel
def _clipped_moments(
    data: np.ndarray, indices: np.ndarray, centre: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    sums, squares = np.zeros_like(centre), np.zeros_like(centre)
    for entry, value in enumerate(data):
        if not np.isnan(value):
            feature = np.uint32(indices[entry])
            deviation = min(max(value - centre[feature], -reach), reach)
            sums[feature] += deviation
            squares[feature] += deviation * deviation
    return sums, squares


@kernel
def _interpolate(data: np.ndarray, indices: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    scaled = np.empty(len(data))
    for entry, value in enumerate(data):
        knots, heights = source[indices[entry]], target[indices[entry]]
        if np.isnan(value):
            scaled[entry] = np.nan
        elif value <= knots[0] or value >= knots[-1]:
            scaled[entry] = heights[0] if value <= knots[0] else heights[-1]
        else:
            above = np.searchsorted(knots, value)
            share = (value - knots[above - 1]) / (knots[above] - knots[above - 1])
            scaled[entry] = heights[above - 1] + share * (heights[above] - heights[above - 1])
    return scaled
