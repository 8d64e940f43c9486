"""From values as they are stored to the log values that a tree scales."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ..._data.matrix.scale import LOGS, AnyValues, to_linear


@dataclass(frozen=True)
class ToLogs:
    """Turns a block of genes into the log values of the first `n_features` of them.

    With a `total`, each row is first scaled to sum to it over all the genes. `copies` counts each gene's columns.
    """

    values: AnyValues
    total: float | None
    copies: np.ndarray
    n_features: int

    @property
    def measured(self) -> np.ndarray:
        """Marks the features that the data has."""
        return self.copies[: self.n_features] > 0

    @property
    def goes_linear(self) -> bool:
        """Whether the log is taken here. Other values are left as they are."""
        return self.values == "linear" or (self.total is not None and self.values in LOGS)

    def at(self, total: float | None) -> ToLogs:
        """Return the same conversion with another total."""
        return replace(self, total=total)

    def __call__(self, block: sparse.csr_matrix) -> sparse.csr_matrix:
        """Convert a block, in place as far as possible."""
        if self.goes_linear:
            block = self.linear(block)
            np.log1p(block.data, out=block.data)
        elif self.copies.max() > 1:
            # A sum of logs or z-scores has no meaning, so repeated genes are averaged.
            block.data /= self.copies[block.indices]
            block.sum_duplicates()
        block = block[:, : self.n_features] if block.shape[1] > self.n_features else block
        block.eliminate_zeros()
        return block

    def linear(self, block: sparse.csr_matrix) -> sparse.csr_matrix:
        """Undo any log, sum repeated genes, and scale each row to the total."""
        to_linear(block.data, self.values)
        if self.copies.max() > 1:
            block.sum_duplicates()
        if self.total is not None:
            known = sparse.csr_matrix((np.fmax(block.data, 0), block.indices, block.indptr), block.shape)
            sums = known @ np.ones(block.shape[1])
            block.data *= np.repeat(self.total / np.where(sums > 0, sums, 1), np.diff(block.indptr))
        return block
