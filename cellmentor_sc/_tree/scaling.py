"""From log values to the tree's own scale: by the stored centres and spread, or by matching quantiles."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._data.csr import Csr, csr_arrays, with_values
from .._runtime import kernel, row_slices
from .rows import Rows

LIMIT = 5.0
LEVELS = (np.arange(51) + 0.5) / 51
_MOST_ROUNDS = 100
_SAMPLE_ROWS = (300, 2000)
_SAMPLE_VALUES = 2**21
_FEATURES_AT_ONCE = 1024


@dataclass(frozen=True)
class Scaling:
    """Centre each feature, divide all by one spread, and clip to ±`limit`.

    Each batch of the first cohort may have a centre of its own. The batch -1 has the common `centre`.
    """

    centre: np.ndarray
    spread: float
    limit: float
    batch_centres: np.ndarray | None = None

    def __call__(self, values: sparse.csr_matrix, measured: np.ndarray, batches: np.ndarray | None = None) -> Rows:
        """Scale rows. A missing value, and a feature that is not `measured`, get the centre."""
        if batches is None or self.batch_centres is None:
            centres, batches = self.centre[None], np.zeros(values.shape[0], dtype=np.int32)
        else:
            centres, batches = np.vstack([self.centre, self.batch_centres]), (batches + 1).astype(np.int32)
        background = np.clip(-centres / self.spread, -self.limit, self.limit) * measured
        data = _scale(
            csr_arrays(values), batches, (centres.astype(float), self.spread, self.limit), background, measured
        )
        return Rows(with_values(values, data), background, batches)

    def of_batch(self, batch: int) -> Scaling:
        centre = self.centre if batch < 0 or self.batch_centres is None else self.batch_centres[batch]
        return Scaling(centre, self.spread, self.limit)


@dataclass(frozen=True)
class LogChange:
    """From the log of a value plus a pseudocount to that in another base, with another pseudocount."""

    bases: np.ndarray
    pseudocounts: np.ndarray

    def scaled(self, values: sparse.csr_matrix, measured: np.ndarray, scaling: Scaling) -> Rows:
        """Change the log of some rows, and scale them."""
        zero = self._changed(np.zeros(1))[0]
        changed = with_values(values, self._changed(values.data) - zero)
        return Scaling(scaling.centre - zero, scaling.spread, scaling.limit)(changed, measured)

    def _changed(self, logs: np.ndarray) -> np.ndarray:
        linear = np.maximum(self.bases[0] ** np.minimum(logs, 100) - self.pseudocounts[0], 0)
        return np.log(linear + self.pseudocounts[1]) / np.log(self.bases[1])


@dataclass(frozen=True)
class QuantileMap:
    """Send each feature's quantiles `source` to the scaled values `target`, and interpolate between them."""

    source: np.ndarray
    target: np.ndarray

    def __call__(self, values: sparse.csr_matrix, measured: np.ndarray) -> Rows:
        zeros, features = np.zeros(len(measured), values.dtype), np.arange(len(measured), dtype=values.indices.dtype)
        table = self.source, self.target
        background = _interpolate(zeros, features, table, np.zeros(len(measured)), measured)
        background = background.astype(float)
        data = _interpolate(values.data, values.indices, table, background, measured)
        return Rows.of_one_batch(with_values(values, data), background)


def fit_scaling(values: sparse.csr_matrix, limit: float, batches: np.ndarray | None = None) -> Scaling:
    """Find the centres and the spread of the clipped values, by clipping and measuring in turn.

    The spread is taken over the non-zero values, so that it does not shrink with the share of zeros in single cells.
    Rows of the batch -1 are left out.
    """
    codes = _codes(values, batches)
    sizes = np.bincount(codes[codes >= 0])[:, None]
    centres, spread = np.zeros((len(sizes), values.shape[1])), np.inf
    for _ in range(_MOST_ROUNDS):
        sums, squares, n_stored, n_missing = _moments(csr_arrays(values), codes, centres, limit * spread)
        n_zeros, n_known = sizes - n_stored - n_missing, np.maximum(sizes - n_missing, 1)
        at_zero = np.clip(-centres, -limit * spread, limit * spread)
        shift = (sums + n_zeros * at_zero) / n_known
        scatter = np.sum(squares + n_zeros * at_zero**2 - n_known * shift**2)
        last, centres = spread, centres + shift
        spread = float(np.sqrt(max(scatter, 0) / max(n_stored.sum(), 1)))
        if spread == 0 or max(abs(last - spread), np.abs(shift).max()) < 1e-3 * spread:
            break
    if batches is None:
        return Scaling(centres[0], spread, limit)
    return Scaling(np.sum(n_known * centres, axis=0) / n_known.sum(axis=0), spread, limit, centres)


def variances_within(values: sparse.csr_matrix, batches: np.ndarray | None) -> np.ndarray:
    """Return each feature's variance about the means of the batches. Rows of the batch -1 are left out."""
    codes = _codes(values, batches)
    sizes = np.bincount(codes[codes >= 0])[:, None]
    origin = np.zeros((len(sizes), values.shape[1]))
    sums, squares, _, n_missing = _moments(csr_arrays(values), codes, origin, np.inf)
    return np.sum(squares - sums**2 / np.maximum(sizes - n_missing, 1), axis=0) / sizes.sum()


def even_sample(sizes: np.ndarray, row_length: float) -> np.ndarray:
    """Mark enough rows for quantiles, evenly along their `sizes`, so that the order of rows plays no part."""
    count = min(len(sizes), int(np.clip(_SAMPLE_VALUES / max(row_length, 1), *_SAMPLE_ROWS)))
    chosen = np.zeros(len(sizes), dtype=bool)
    chosen[np.argsort(sizes, kind="stable")[np.linspace(0, len(sizes) - 1, count).round().astype(int)]] = True
    return chosen


def quantiles(values: sparse.csr_matrix) -> np.ndarray:
    """Return features x levels: the quantiles of the known values, and zeros for a feature that has none."""
    parts = []
    for features in row_slices(values.shape[1], _FEATURES_AT_ONCE):
        ordered = np.sort(values[:, features].toarray().T, axis=1)
        places = (LEVELS * np.sum(~np.isnan(ordered), axis=1, keepdims=True)).astype(int)
        parts.append(np.nan_to_num(np.take_along_axis(ordered, places, axis=1)))
    return np.concatenate(parts)


def match_quantiles(source: np.ndarray, target: np.ndarray) -> QuantileMap:
    """Map one table of quantiles to another. Tied quantiles, such as zeros, go to the mean of their targets."""
    ties = np.cumsum(np.diff(source, axis=1, prepend=-np.inf) > 0) - 1
    means = np.bincount(ties, target.ravel()) / np.bincount(ties)
    return QuantileMap(source, means[ties].reshape(source.shape))


def _codes(values: sparse.csr_matrix, batches: np.ndarray | None) -> np.ndarray:
    return np.zeros(values.shape[0], dtype=np.int32) if batches is None else batches.astype(np.int32)


@kernel
def _scale(rows: Csr, batches: np.ndarray, scaling: tuple, background: np.ndarray, measured: np.ndarray) -> np.ndarray:
    (indptr, indices, data), (centres, spread, limit) = rows, scaling
    stored = np.empty(len(data), dtype=np.float32)
    for row, batch in enumerate(batches):
        for entry in range(indptr[row], indptr[row + 1]):
            feature, scaled = indices[entry], 0.0
            if measured[feature] and not np.isnan(data[entry]):
                scaled = min(max((data[entry] - centres[batch, feature]) / spread, -limit), limit)
            stored[entry] = scaled - background[batch, feature]
    return stored


@kernel
def _moments(rows: Csr, batches: np.ndarray, centres: np.ndarray, reach: float) -> np.ndarray:
    """Return, by batch and feature, the clipped deviations' sum, sum of squares and number, and the number of NaN."""
    (indptr, indices, data), moments = rows, np.zeros((4, *centres.shape))
    for row, batch in enumerate(batches):
        for entry in range(indptr[row], indptr[row + 1] if batch >= 0 else 0):
            feature = indices[entry]
            if np.isnan(data[entry]):
                moments[3, batch, feature] += 1
                continue
            deviation = min(max(data[entry] - centres[batch, feature], -reach), reach)
            moments[0, batch, feature] += deviation
            moments[1, batch, feature] += deviation * deviation
            moments[2, batch, feature] += 1
    return moments


@kernel
def _interpolate(
    data: np.ndarray, indices: np.ndarray, table: tuple, background: np.ndarray, measured: np.ndarray
) -> np.ndarray:
    stored = np.empty(len(data), dtype=np.float32)
    for entry, value in enumerate(data):
        feature = indices[entry]
        knots, heights = table[0][feature], table[1][feature]
        if np.isnan(value) or not measured[feature]:
            scaled = 0.0
        elif value <= knots[0] or value >= knots[-1]:
            scaled = heights[0] if value <= knots[0] else heights[-1]
        else:
            above = np.searchsorted(knots, value)
            share = (value - knots[above - 1]) / (knots[above] - knots[above - 1])
            scaled = heights[above - 1] + share * (heights[above] - heights[above - 1])
        stored[entry] = scaled - background[feature]
    return stored
