"""The two products with the data, by BLAS or by a sparse kernel, whichever its density favours."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._data.csr import Block, Csr, csr_arrays
from .._runtime import kernel, row_slices
from .lanes import add_rows, padded, padded_width

_BLOCK_ROWS = 1024
_DENSE_ABOVE = 0.45


def times(cells: Block, factors: np.ndarray) -> np.ndarray:
    if isinstance(cells, np.ndarray):
        return cells @ factors
    product, n_lanes = np.empty((cells.shape[0], factors.shape[1]), factors.dtype), padded_width(1, factors.dtype)
    # One set of lanes at a time, as a table of its own, stays in the processor's cache.
    for columns in row_slices(factors.shape[1], n_lanes):
        _multiply(csr_arrays(cells), padded(factors[:, columns]), product, columns.start)
    return product


@kernel
def _multiply(rows: Csr, table: np.ndarray, product: np.ndarray, first: int) -> None:
    pointers, columns, values = rows
    total = np.empty(table.shape[1], dtype=table.dtype)
    for row in range(len(product)):
        span, result = slice(pointers[row], pointers[row + 1]), product[row, first : first + len(total)]
        total[:] = 0
        add_rows(total, values[span], columns[span], table, 0)
        for k in range(len(result)):
            result[k] = total[k]


@dataclass(frozen=True)
class Tile:
    """Consecutive cells, laid out for both products."""

    rows: slice
    by_cell: Block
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
