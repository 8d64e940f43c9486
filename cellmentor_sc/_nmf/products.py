"""The two products with the data, by BLAS or by a sparse kernel, whichever its density favours."""

from __future__ import annotations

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
    by_gene: np.ndarray | sparse.csr_matrix
    squared_norm: float


def tiles(cells: sparse.csr_matrix) -> list[Tile]:
    """Cut cells into tiles of a fixed size, so that no sum depends on the number of threads."""
    is_dense = cells.nnz > _DENSE_ABOVE * cells.shape[0] * cells.shape[1]
    result = []
    for rows in row_slices(cells.shape[0], _BLOCK_ROWS):
        part = cells[rows]
        by_cell = part.toarray() if is_dense else part
        by_gene = by_cell.T if is_dense else part.T.tocsr()
        result.append(Tile(rows, by_cell, by_gene, float(np.square(part.data).sum(dtype=np.float64))))
    return result
