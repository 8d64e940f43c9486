"""Sparse rows as the kernels take them, without the checks and copies that scipy makes for each new matrix."""

from typing import TypeAlias

import numpy as np
from scipy import sparse

from .._runtime import kernel

Block: TypeAlias = np.ndarray | sparse.csr_matrix
# Each row's start among the values, each value's column, and the values.
Csr: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]


def csr_arrays(block: Block) -> Csr:
    """A dense block lists its zeros too, which the kernels skip."""
    if not isinstance(block, np.ndarray):
        return block.indptr, block.indices, block.data
    n_rows, n_columns = block.shape
    pointers = np.arange(n_rows + 1, dtype=np.int32) * np.int32(n_columns)
    return pointers, np.tile(np.arange(n_columns, dtype=np.int32), n_rows), block.ravel()


def from_arrays(rows: Csr, n_columns: int) -> sparse.csr_matrix:
    matrix = sparse.csr_matrix((len(rows[0]) - 1, n_columns))
    matrix.indptr, matrix.indices, matrix.data = rows
    return matrix


def with_values(matrix: sparse.csr_matrix, values: np.ndarray) -> sparse.csr_matrix:
    """Return other values in the same places. The two matrices share their indices."""
    return from_arrays((matrix.indptr, matrix.indices, values), matrix.shape[1])


def row_totals(linear: sparse.csr_matrix) -> np.ndarray:
    """Sum each row, in float64."""
    return _row_sums(linear.indptr, linear.data)


def renumbered(kept: np.ndarray) -> np.ndarray:
    """Return each position among those that a mask keeps, or -1."""
    return np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32)


def take_genes(linear: sparse.csr_matrix, genes: np.ndarray) -> sparse.csr_matrix:
    """Return the columns of a boolean mask, several times faster than scipy does."""
    return linear if genes.all() else gather(linear, renumbered(genes), int(genes.sum()), linear.dtype)


def gather(block: Block, positions: np.ndarray, n_genes: int, dtype: type) -> sparse.csr_matrix:
    """Copy each column to its position, unless that is -1, without zeros. Columns of one position are not merged."""
    rows = pointers, columns, _ = csr_arrays(block)
    kept: Csr = np.zeros_like(pointers), np.empty(len(columns) + 1, columns.dtype), np.empty(len(columns) + 1, dtype)
    _keep_genes(rows, positions.astype(np.int32, copy=False), kept)
    return from_arrays((kept[0], kept[1][: kept[0][-1]], kept[2][: kept[0][-1]]), n_genes)


@kernel
def _keep_genes(rows: Csr, positions: np.ndarray, kept: Csr) -> None:
    (pointers, columns, values), (kept_pointers, kept_columns, kept_values), n_kept = rows, kept, np.uint64(0)
    for row in range(len(pointers) - 1):
        for at in range(np.uint64(pointers[row]), np.uint64(pointers[row + 1])):
            # Always written and only sometimes counted, since a branch here could not be foreseen.
            value, position = values[at], positions[np.uint32(columns[at])]
            kept_values[n_kept], kept_columns[n_kept] = value, position
            n_kept += np.uint64((position >= 0) & (value != 0))
        kept_pointers[row + 1] = n_kept


@kernel
def _row_sums(pointers: np.ndarray, values: np.ndarray) -> np.ndarray:
    totals = np.empty(len(pointers) - 1)
    for row in range(len(totals)):
        cell, total = values[pointers[row] : pointers[row + 1]], 0.0
        for at in range(len(cell)):
            total += cell[at]
        totals[row] = total
    return totals
