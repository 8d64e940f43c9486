"""The genes that vary most within types."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from .._data.classes import Classes
from .._nmf.normalisation import TOTAL, row_totals
from .._runtime import kernel

N_GENES = 2000

_FEWEST_CELLS = 10
_LEAST_SHARE_OF_CELLS = 0.005


def per_total(linear: sparse.csr_matrix, totals: np.ndarray) -> sparse.csr_matrix:
    """Scale each cell to one total. There is no log, so a mixture of cells stays the sum of its parts."""
    factors = (TOTAL / np.where(totals > 0, totals, 1)).astype(np.float32)
    values = linear.data * factors.repeat(np.diff(linear.indptr))
    return sparse.csr_matrix((values, linear.indices, linear.indptr), linear.shape)


class GeneMoments:
    """Sums over the cells of each type, gathered block by block. Deeper cells are less noisy, and weigh more."""

    def __init__(self, n_genes: int, classes: Classes) -> None:
        self.classes = classes
        self.totals, self.n_detected = np.zeros((2, len(classes.codes)))
        self._sums = np.zeros((classes.count, n_genes))
        self._squares, self._n_cells = np.zeros((2, n_genes))

    def add(self, linear: sparse.csr_matrix, cells: np.ndarray) -> None:
        """Add the rows of the cells at the positions `cells`."""
        self.totals[cells], self.n_detected[cells] = row_totals(linear), np.diff(linear.indptr)
        rows = linear.indptr, linear.indices, linear.data
        _add(*rows, self.totals[cells], self.classes.codes[cells], self._sums, self._squares, self._n_cells)

    @property
    def shares(self) -> np.ndarray:
        """Each gene's share of an average cell."""
        return self._sums.sum(axis=0) / self._sums.sum()

    def variable_genes(self, chosen: np.ndarray | None = None) -> np.ndarray:
        """Mark the genes whose variance within types is highest for their mean, or all usable ones of `chosen`."""
        weights = np.bincount(self.classes.codes, self.n_detected, self.classes.count)
        scatter = self._squares - (1 / weights) @ self._sums**2
        is_seen = self._n_cells >= max(_FEWEST_CELLS, _LEAST_SHARE_OF_CELLS * len(self.totals))
        is_usable = is_seen & (scatter > 1e-6 * self._squares)
        if chosen is not None:
            return is_usable & chosen
        dispersions = np.divide(scatter, self.shares, out=np.zeros_like(scatter), where=is_usable)
        return is_usable & (dispersions >= np.sort(dispersions)[-N_GENES:][0])


@kernel
def _add(
    pointers: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    totals: np.ndarray,
    codes: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
    n_cells: np.ndarray,
) -> None:
    for row in range(len(codes)):
        weight = pointers[row + 1] - pointers[row]
        for at in range(pointers[row], pointers[row + 1]):
            gene, share = columns[at], values[at] / totals[row]
            sums[codes[row], gene] += weight * share
            squares[gene] += weight * share * share
            n_cells[gene] += 1
