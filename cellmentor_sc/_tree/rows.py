"""Scaled rows, kept as sparse as they came."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Rows:
    """The matrix `stored + background`, where `background` is what a zero of each feature became by scaling.

    Methods take `members`, the positions of the rows to work on.
    """

    stored: sparse.csr_matrix
    background: np.ndarray

    @property
    def everyone(self) -> np.ndarray:
        """The positions of all rows."""
        return np.arange(self.stored.shape[0])

    def of(self, members: np.ndarray) -> sparse.csr_matrix:
        """Return the stored part of some rows."""
        return self.stored if np.array_equal(members, self.everyone) else self.stored[members]

    def project(self, members: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Return each row's product with a vector of weights, or with the columns of a matrix."""
        return self.of(members) @ directions + self.background @ directions

    def squared_norms(self, members: np.ndarray) -> np.ndarray:
        """Return each row's sum of squares."""
        stored, background = self.of(members), self.background
        return stored.power(2) @ np.ones(len(background)) + 2 * (stored @ background) + background @ background

    def means(self, members: np.ndarray) -> np.ndarray:
        """Return each feature's mean."""
        return np.ones(len(members)) @ self.of(members) / len(members) + self.background

    def columns(self, members: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Return a few distinct features as a dense matrix."""
        return self.stored[:, features][members].toarray() + self.background[features].astype(np.float32)

    def keep(self, features: np.ndarray) -> Rows:
        """Return the same rows with fewer features."""
        return Rows(self.stored[:, features], self.background[features])
