"""Scaled rows, kept as sparse as they came."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._data.csr import with_values
from .._runtime import row_slices

# scipy multiplies in the wider of two types, by copying the matrix. Small pieces keep that copy in the cache.
_VALUES_AT_ONCE = 2**18


@dataclass(frozen=True)
class Rows:
    """The matrix `stored + background[batches]`. `background` is what a zero became by scaling, by batch and feature.

    Methods take `members`, the positions of the rows to work on.
    """

    stored: sparse.csr_matrix
    background: np.ndarray
    batches: np.ndarray

    @classmethod
    def of_one_batch(cls, stored: sparse.csr_matrix, background: np.ndarray) -> Rows:
        return cls(stored, background[None], np.zeros(stored.shape[0], dtype=np.int32))

    @classmethod
    def joined(cls, parts: Sequence[Rows], positions: np.ndarray | None = None) -> Rows:
        """Join the rows of some batches, each of `of_one_batch`, and put each row at its position."""
        if len(parts) == 1:
            return parts[0]
        batches = np.repeat(np.arange(len(parts)), [len(part.batches) for part in parts])
        stored = sparse.vstack([part.stored for part in parts], format="csr")
        whole = cls(stored, np.vstack([part.background for part in parts]), batches)
        return whole if positions is None else whole.take(np.argsort(positions))

    @property
    def everyone(self) -> np.ndarray:
        return np.arange(self.stored.shape[0])

    def take(self, members: np.ndarray) -> Rows:
        return Rows(self.stored[members], self.background, self.batches[members])

    def keep(self, features: np.ndarray) -> Rows:
        return Rows(self.stored[:, features], self.background[:, features], self.batches)

    def project(self, members: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Return each row's product with a vector of weights, or with the columns of a matrix."""
        products = np.concatenate([piece @ directions for _, piece in self._pieces(members)])
        return products + (self.background @ directions)[self.batches[members]]

    def squared_norms(self, members: np.ndarray) -> np.ndarray:
        ones = np.ones(self.stored.shape[1])
        excess = np.concatenate([self._excess_squares(*piece) @ ones for piece in self._pieces(members)])
        return excess + np.sum(self.background**2, axis=1)[self.batches[members]]

    def means(self, members: np.ndarray) -> np.ndarray:
        sums = sum(np.ones(piece.shape[0]) @ piece for _, piece in self._pieces(members))
        return (sums + self._batch_sizes(members) @ self.background) / len(members)

    def variances(self, members: np.ndarray) -> np.ndarray:
        """Return each feature's mean squared deviation."""
        excess = sum(np.ones(len(rows)) @ self._excess_squares(rows, piece) for rows, piece in self._pieces(members))
        squares = (excess + self._batch_sizes(members) @ self.background**2) / len(members)
        return np.maximum(squares - self.means(members) ** 2, 0)

    def columns(self, members: np.ndarray, features: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        """Return a few distinct features as a dense matrix."""
        pieces = [piece[:, features].toarray() for _, piece in self._pieces(members)]
        values: np.ndarray = np.concatenate(pieces, dtype=dtype)
        values += self.background[:, features].astype(dtype)[self.batches[members]]
        return values

    def _pieces(self, members: np.ndarray) -> Iterator[tuple[np.ndarray, sparse.csr_matrix]]:
        height = max(1, _VALUES_AT_ONCE * self.stored.shape[0] // max(self.stored.nnz, 1))
        for part in row_slices(len(members), height) or [slice(0)]:
            yield members[part], self.stored[members[part]]

    def _batch_sizes(self, members: np.ndarray) -> np.ndarray:
        return np.bincount(self.batches[members], minlength=len(self.background))

    def _excess_squares(self, members: np.ndarray, piece: sparse.csr_matrix) -> sparse.csr_matrix:
        """Return by how much the square of each stored value exceeds that of its background."""
        batches = 0 if len(self.background) == 1 else np.repeat(self.batches[members], np.diff(piece.indptr))
        excess = piece.data * (piece.data + 2 * self.background[batches, piece.indices])
        return with_values(piece, excess)
