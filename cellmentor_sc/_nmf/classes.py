"""The class of each cell, and sums over classes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Classes:
    """A code from 0 to `count - 1` for each cell."""

    codes: np.ndarray
    count: int

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=self.count)

    def subset(self, cells: np.ndarray) -> Classes:
        return Classes(self.codes[cells], self.count)

    def sums(self, values: np.ndarray | sparse.csr_matrix, weights: np.ndarray | None = None) -> np.ndarray:
        """Sum the rows of each class."""
        n_cells = len(self.codes)
        weights = np.ones(n_cells, dtype=values.dtype) if weights is None else weights
        total = sparse.csr_matrix((weights, (self.codes, np.arange(n_cells))), (self.count, n_cells)) @ values
        return np.asarray(total.toarray() if sparse.issparse(total) else total, dtype=np.float64)

    def means(self, values: np.ndarray | sparse.csr_matrix, weights: np.ndarray | None = None) -> np.ndarray:
        """Average the rows of each class; an empty class gets zeros."""
        totals = np.bincount(self.codes, weights, minlength=self.count)
        return self.sums(values, weights) / np.where(totals > 0, totals, 1)[:, None]

    def ranks(self, rng: np.random.Generator) -> np.ndarray:
        """Number the cells of each class from 0, in a random order."""
        order = np.lexsort((rng.random(len(self.codes)), self.codes))
        ranks = np.empty(len(order), dtype=np.int64)
        ranks[order] = np.arange(len(order)) - np.repeat(np.cumsum(self.sizes) - self.sizes, self.sizes)
        return ranks
