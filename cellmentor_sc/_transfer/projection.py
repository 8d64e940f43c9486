"""Cells as a model sees them: their factors, and how much was measured of each."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._nmf.classes import Classes
from .._nmf.nnls import Projector
from .._nmf.normalisation import Normalisation, row_totals


@dataclass(frozen=True)
class Projected:
    """For each cell, its usage, the number of the model's genes detected, and the sum of its prepared values."""

    factors: np.ndarray
    n_genes: np.ndarray
    totals: np.ndarray

    @classmethod
    def of(cls, normalised: sparse.csr_matrix, factors: np.ndarray) -> Projected:
        return cls(factors, np.diff(normalised.indptr), row_totals(normalised))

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


class BlockProjector:
    """The function of one block of rows. It holds no more of the model than a Dask worker needs."""

    def __init__(self, normalisation: Normalisation, basis: np.ndarray) -> None:
        self.normalise, self.project = normalisation, Projector(basis)

    def __call__(self, linear: sparse.csr_matrix) -> Projected:
        normalised = self.normalise(linear)
        return Projected.of(normalised, self.project(normalised).astype(np.float32))
