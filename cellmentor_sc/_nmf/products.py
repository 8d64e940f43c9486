"""The two products with the data, by BLAS or by a sparse kernel, whichever its density favours."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._runtime import kernel, row_slices

_BLOCK_ROWS = 512
_DENSE_ABOVE = 0.2


def times(cells: np.ndarray | sparse.csr_matrix, factors: np.ndarray) -> np.ndarray:
    """Return `cells @ factors`."""
    if isinstance(cells, np.ndarray):
        return cells @ factors
    product = np.zeros((cells.shape[0], factors.shape[1]), dtype=factors.dtype)
    _add_product(cells.indptr, cells.indices, cells.data, np.ascontiguousarray(factors), product)
    return product


@kernel
def _add_product(
    pointers: np.ndarray, columns: np.ndarray, values: np.ndarray, factors: np.ndarray, product: np.ndarray
) -> None:
    for row in range(len(product)):
        total = product[row]
        start, stop = pointers[row], pointers[row + 1]
        # Four entries at a time, so that `total` is loaded and stored a quarter as often.
        for at in range(start, stop - 3, 4):
            a, b, c, d = values[at], values[at + 1], values[at + 2], values[at + 3]
            fa, fb = factors[columns[at]], factors[columns[at + 1]]
            fc, fd = factors[columns[at + 2]], factors[columns[at + 3]]
            for k in range(len(total)):
                total[k] += a * fa[k] + b * fb[k] + c * fc[k] + d * fd[k]
        for at in range(stop - (stop - start) % 4, stop):
            a, fa = values[at], factors[columns[at]]
            for k in range(len(total)):
                total[k] += a * fa[k]


@dataclass(frozen=True)
class Tile:
    """Consecutive cells, laid out for both products."""

    rows: slice
    by_cell: np.ndarray | sparse.csr_matrix
    by_gene: sparse.csr_matrix | None
    squared_norm: float

    def cross(self, usage: np.ndarray) -> np.ndarray:
        """Return XᵀH."""
        # BLAS is faster with the long side last.
        return (usage.T @ self.by_cell).T if self.by_gene is None else times(self.by_gene, usage)


def tiles(cells: sparse.csr_matrix) -> list[Tile]:
    """Cut cells into tiles by their number alone, so that no sum depends on the number of threads."""
    is_dense = cells.nnz > _DENSE_ABOVE * cells.shape[0] * cells.shape[1]
    result = []
    # Equal tiles, and an even number of them, keep the threads equally busy.
    n_tiles = 2 * math.ceil(cells.shape[0] / (2 * _BLOCK_ROWS))
    for rows in row_slices(cells.shape[0], math.ceil(cells.shape[0] / n_tiles)):
        part = cells[rows]
        by_cell = part.toarray() if is_dense else part
        by_gene = None if is_dense else part.T.tocsr()
        result.append(Tile(rows, by_cell, by_gene, float(np.square(part.data).sum(dtype=np.float64))))
    return result
