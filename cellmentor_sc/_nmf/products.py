"""The two products with the data, by BLAS or by a sparse kernel, whichever its density favours."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._runtime import kernel, row_slices
from .lanes import LANE_BYTES, add_rows, padded, padded_width

_BLOCK_ROWS = 512
_DENSE_ABOVE = 0.45


def times(cells: np.ndarray | sparse.csr_matrix, factors: np.ndarray) -> np.ndarray:
    """Return `cells @ factors`."""
    if isinstance(cells, np.ndarray):
        return cells @ factors
    table = padded(factors)
    product = np.zeros((cells.shape[0], table.shape[1]), dtype=factors.dtype)
    _add_product(cells.indptr, cells.indices, cells.data, table, product)
    return np.ascontiguousarray(product[:, : factors.shape[1]])


@kernel
def _add_product(
    pointers: np.ndarray, columns: np.ndarray, values: np.ndarray, table: np.ndarray, product: np.ndarray
) -> None:
    for first in range(0, table.shape[1], LANE_BYTES // table.itemsize):
        for row in range(len(product)):
            span = slice(pointers[row], pointers[row + 1])
            add_rows(product[row], values[span], columns[span], table, first)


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


def tiles(cells: sparse.csr_matrix, n_factors: int) -> list[Tile]:
    """Cut cells into tiles by their number alone, so that no sum depends on the number of threads."""
    is_dense = cells.nnz * padded_width(n_factors, cells.dtype) > _DENSE_ABOVE * math.prod(cells.shape) * n_factors
    result = []
    # Equal tiles, and an even number of them, keep the threads equally busy.
    n_tiles = 2 * math.ceil(cells.shape[0] / (2 * _BLOCK_ROWS))
    for rows in row_slices(cells.shape[0], math.ceil(cells.shape[0] / n_tiles)):
        part = cells[rows]
        by_cell = part.toarray() if is_dense else part
        by_gene = None if is_dense else part.T.tocsr()
        result.append(Tile(rows, by_cell, by_gene, float(np.square(part.data).sum(dtype=np.float64))))
    return result
