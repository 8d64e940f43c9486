"""Scaled rows, kept as sparse as they came."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._runtime import kernel


@dataclass(frozen=True)
class Rows:
    """The matrix `stored + background`, where `background` is what a zero of each feature became by scaling.

    Methods take `members`, the positions of the rows to work on, so that a node is never a copy.
    """

    stored: sparse.csr_matrix
    background: np.ndarray

    @property
    def everyone(self) -> np.ndarray:
        """The positions of all rows."""
        return np.arange(self.stored.shape[0])

    @property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.stored.data, self.stored.indices, self.stored.indptr

    def dot(self, members: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return each row's product with one vector of weights."""
        return _dot(*self._arrays, members, np.ascontiguousarray(weights)) + self.background @ weights

    def project(self, members: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Return each row's product with the columns of `directions`."""
        return _project(*self._arrays, members, np.ascontiguousarray(directions)) + self.background @ directions

    def squared_norms(self, members: np.ndarray) -> np.ndarray:
        """Return each row's sum of squares."""
        return _extra_squares(*self._arrays, members, self.background) + self.background @ self.background

    def means(self, members: np.ndarray) -> np.ndarray:
        """Return each feature's mean."""
        return _column_sums(*self._arrays, members, len(self.background)) / len(members) + self.background

    def scatter_times(self, members: np.ndarray, centre: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Return these rows' part of ZᵀZ @ `directions`, for a set of rows Z whose mean is `centre`."""
        shift = (self.background - centre) @ directions
        return _scatter_times(*self._arrays, members, np.ascontiguousarray(directions), shift)

    def columns(self, members: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Return a few distinct features as a dense matrix."""
        places = np.full(len(self.background), -1, dtype=np.int32)
        places[features] = np.arange(len(features))
        dense = np.tile(self.background[features].astype(np.float32), (len(members), 1))
        _add_columns(*self._arrays, members, places, dense)
        return dense

    def keep(self, features: np.ndarray) -> Rows:
        """Return the same rows with fewer features."""
        return Rows(self.stored[:, features], self.background[features])


# The kernels index by unsigned numbers, which spares numba a test for negative ones at every value.


@kernel
def _dot(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, members: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    products = np.empty(len(members))
    for place, row in enumerate(members):
        total = 0.0
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total += data[entry] * weights[np.uint32(indices[entry])]
        products[place] = total
    return products


@kernel
def _project(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, members: np.ndarray, directions: np.ndarray
) -> np.ndarray:
    products = np.zeros((len(members), directions.shape[1]))
    for place, row in enumerate(members):
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            value, feature = data[entry], np.uint32(indices[entry])
            for column in range(directions.shape[1]):
                products[place, column] += value * directions[feature, column]
    return products


@kernel
def _extra_squares(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, members: np.ndarray, background: np.ndarray
) -> np.ndarray:
    squares = np.empty(len(members))
    for place, row in enumerate(members):
        total = 0.0
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total += data[entry] * (data[entry] + 2 * background[np.uint32(indices[entry])])
        squares[place] = total
    return squares


@kernel
def _column_sums(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, members: np.ndarray, n_features: int
) -> np.ndarray:
    sums = np.zeros(n_features)
    for row in members:
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            sums[np.uint32(indices[entry])] += data[entry]
    return sums


@kernel
def _scatter_times(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    members: np.ndarray,
    directions: np.ndarray,
    shift: np.ndarray,
) -> np.ndarray:
    product, scores = np.zeros_like(directions), np.empty_like(shift)
    for row in members:
        entries = range(np.uint64(indptr[row]), np.uint64(indptr[row + 1]))
        for column in range(len(scores)):
            scores[column] = shift[column]
        for entry in entries:
            value, feature = data[entry], np.uint32(indices[entry])
            for column in range(len(scores)):
                scores[column] += value * directions[feature, column]
        for entry in entries:
            value, feature = data[entry], np.uint32(indices[entry])
            for column in range(len(scores)):
                product[feature, column] += value * scores[column]
    return product


@kernel
def _add_columns(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    members: np.ndarray,
    places: np.ndarray,
    dense: np.ndarray,
) -> None:
    for place, row in enumerate(members):
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            column = places[np.uint32(indices[entry])]
            if column >= 0:
                dense[place, column] += data[entry]
