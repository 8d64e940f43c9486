"""The class of each cell, and sums over classes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from .csr import Block


@dataclass(frozen=True)
class Classes:
    """A code from 0 to `count - 1` for each cell."""

    codes: np.ndarray
    count: int

    @classmethod
    def of(cls, values: np.ndarray) -> Classes:
        """Give each distinct value a class."""
        names, codes = np.unique(values, return_inverse=True)
        return cls(codes, len(names))

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=self.count)

    def subset(self, cells: np.ndarray) -> Classes:
        return Classes(self.codes[cells], self.count)

    def sums(self, values: Block, weights: np.ndarray | None = None) -> np.ndarray:
        """Sum the rows of each class."""
        n_cells = len(self.codes)
        weights = np.ones(n_cells, dtype=values.dtype) if weights is None else weights
        total = sparse.csr_matrix((weights, (self.codes, np.arange(n_cells))), (self.count, n_cells)) @ values
        return np.asarray(total.toarray() if sparse.issparse(total) else total, dtype=np.float64)

    def means(self, values: Block, weights: np.ndarray | None = None) -> np.ndarray:
        """Average the rows of each class; an empty class gets zeros."""
        totals = np.bincount(self.codes, weights, minlength=self.count)
        return self.sums(values, weights) / np.where(totals > 0, totals, 1)[:, None]

    def medians(self, values: Block) -> np.ndarray:
        """Return the median row of each class, none of which may be empty."""
        parts = (values[cells] for cells in self.members())
        return np.array([np.median(part.toarray() if sparse.issparse(part) else part, axis=0) for part in parts], float)

    def ranks(self) -> np.ndarray:
        """Number the cells of each class from 0, in the order in which they stand."""
        ranks = np.empty(len(self.codes), dtype=np.int64)
        starts = np.repeat(np.cumsum(self.sizes) - self.sizes, self.sizes)
        ranks[np.argsort(self.codes, kind="stable")] = np.arange(len(ranks)) - starts
        return ranks

    def first(self, most: int) -> np.ndarray:
        """Mark at most `most` cells: the first of each class, equally many, so that small classes stay whole."""
        ranks = self.ranks()
        quota = np.searchsorted(np.cumsum(np.bincount(ranks)), most, side="right")
        return ranks < max(quota, 1)

    def table(self, other: Classes, weights: np.ndarray | None = None) -> np.ndarray:
        """Count the cells of each class here in each class of `other`."""
        counts = np.bincount(self.codes * other.count + other.codes, weights, minlength=self.count * other.count)
        return counts.reshape(self.count, other.count)

    def members(self) -> list[np.ndarray]:
        return np.split(np.argsort(self.codes, kind="stable"), np.cumsum(self.sizes)[:-1])
