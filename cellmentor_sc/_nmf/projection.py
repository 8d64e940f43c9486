"""Cells as a model sees them: their factors, and how much was measured of each."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .classes import Classes
from .preparation import row_totals


@dataclass(frozen=True)
class Projected:
    """For each cell, its usage, the number of the model's genes detected, and the sum of its prepared values."""

    factors: np.ndarray
    n_genes: np.ndarray
    totals: np.ndarray

    @classmethod
    def of(cls, prepared: sparse.csr_matrix, factors: np.ndarray) -> Projected:
        return cls(factors, np.diff(prepared.indptr), row_totals(prepared))

    @classmethod
    def joined(cls, parts: Iterable[Projected]) -> Projected:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def subset(self, cells: np.ndarray) -> Projected:
        return Projected(self.factors[cells].astype(np.float64), self.n_genes[cells], self.totals[cells])

    def even_sample(self, batches: Classes, most: int) -> np.ndarray:
        """Return the positions of every nth cell with any counts, in an order that depends on the cells alone."""
        order = np.lexsort((self.totals, self.n_genes, batches.codes))
        order = order[self.n_genes[order] > 0]
        return order[:: len(order) // most + 1]
