"""Any stored matrix, as blocks of rows in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np
from anndata.abc import CSCDataset, CSRDataset
from scipy import sparse

from ..._runtime import Threads, progress, row_slices, threads

Block: TypeAlias = np.ndarray | sparse.csr_matrix
R = TypeVar("R")

_ROWS = 1024
_FIRST_ROWS = 128
_MOST_VALUES = 2**25
_BAND_VALUES = 2**26
_BAND_COLUMNS = 256


def map_blocks(
    matrix: Any, function: Callable[..., R], *per_row: np.ndarray, n_jobs: int | None, description: str
) -> Iterator[R]:
    """Yield `function(block, *its part of each per_row array)` for consecutive blocks of rows.

    A block is a dense array, or a CSR matrix with int32 indices, of float32 or float64. It may share memory
    with `matrix`, so `function` must not change it. A Dask array is worked on by the user's scheduler.
    """
    if _is_dask(matrix) and not _is_cut_by_column(matrix):
        from .dask_blocks import map_chunks

        with threads(1):
            for results in map_chunks(matrix, partial(_map_chunk, function), per_row, description):
                yield from results
        return
    with threads(n_jobs) as pool:
        for rows, band in _bands(matrix):
            parts = [values[rows] for values in per_row]
            total = len(_block_slices(band))
            yield from progress(_map_rows(band, function, parts, pool), description, total)
            del band  # Or two would be held while the next is read.


def first_block(matrix: Any) -> Block:
    """Read a few rows from the top, for a first guess at what the matrix holds."""
    rows = slice(0, min(_FIRST_ROWS, matrix.shape[0]))
    if _is_cut_by_column(matrix):
        return _as_block(_read_band(matrix, rows))
    if _is_dask(matrix):
        return _as_block(_by_row(matrix[rows].compute()))
    is_csc = getattr(matrix, "format", None) == "csc"
    return _as_block(_by_row(_widened(matrix)[rows]) if is_csc else _slice(matrix, rows))


def stack(blocks: Sequence[Block]) -> Block:
    """Join blocks of rows."""
    return sparse.vstack(blocks, format="csr") if sparse.issparse(blocks[0]) else np.concatenate(blocks)


def csr_arrays(block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the pointers, columns and values of CSR. A dense block lists its zeros too, which the kernels skip."""
    if not isinstance(block, np.ndarray):
        return block.indptr, block.indices, block.data
    n_rows, n_columns = block.shape
    pointers = np.arange(n_rows + 1, dtype=np.int32) * np.int32(n_columns)
    return pointers, np.tile(np.arange(n_columns, dtype=np.int32), n_rows), block.ravel()


def _is_dask(matrix: Any) -> bool:
    return hasattr(matrix, "__dask_graph__")


def _is_cut_by_column(matrix: Any) -> bool:
    return isinstance(matrix, CSCDataset) or (_is_dask(matrix) and matrix.numblocks[0] == 1 and matrix.numblocks[1] > 1)


def _by_row(matrix: Any) -> Any:
    return _widened(matrix).tocsr() if sparse.issparse(matrix) and matrix.format != "csr" else matrix


def _widened(csc: Any) -> Any:
    """Files may hold sparse float16, which scipy can carry but neither slice nor convert."""
    if csc.dtype != np.float16:
        return csc
    return sparse.csc_matrix((csc.data.astype(np.float32), csc.indices, csc.indptr), csc.shape)


def _bands(matrix: Any) -> Iterator[tuple[slice, Any]]:
    """Yield runs of rows that can be sliced cheaply: the whole matrix, unless it is stored by column."""
    if not _is_cut_by_column(matrix):
        yield slice(None), _by_row(matrix)
        return
    # Every column must be read to find any row, so the bands are as tall as memory allows.
    n_rows, n_values = matrix.shape[0], sum(strip.nnz for strip in _strips(matrix, slice(None)))
    for rows in row_slices(n_rows, max(1, n_rows * _BAND_VALUES // max(n_values, 1))):
        yield rows, _read_band(matrix, rows)


def _read_band(matrix: Any, rows: slice) -> sparse.csr_matrix:
    return sparse.hstack(list(_strips(matrix, rows)), format="csc").tocsr()


def _strips(matrix: Any, rows: slice) -> Iterator[sparse.csc_matrix]:
    """Yield some rows of a matrix that is stored by column, a few columns at a time."""
    width = max(matrix.chunks[1]) if _is_dask(matrix) else _BAND_COLUMNS
    for columns in row_slices(matrix.shape[1], width):
        strip = matrix[:, columns][rows]
        yield sparse.csc_matrix(strip.compute() if _is_dask(strip) else strip)


def _block_slices(matrix: Any) -> list[slice]:
    is_sparse = getattr(matrix, "format", None) == "csr"
    return row_slices(matrix.shape[0], _ROWS if is_sparse else min(_ROWS, _MOST_VALUES // matrix.shape[1] + 1))


def _map_rows(matrix: Any, function: Callable[..., R], per_row: Sequence[np.ndarray], pool: Threads) -> Iterator[R]:
    def run(item: tuple[slice, Any]) -> R:
        rows, block = item
        return function(_as_block(block), *(values[rows] for values in per_row))

    # Files are read by this thread alone, while the pool computes.
    return pool.imap(run, ((rows, _slice(matrix, rows)) for rows in _block_slices(matrix)))


def _map_chunk(function: Callable[..., R], chunk: Any, *per_row: np.ndarray) -> list[R]:
    with threads(1) as serial:
        return list(_map_rows(_by_row(chunk), function, per_row, serial))


def _slice(matrix: Any, rows: slice) -> Any:
    # scipy's own slicing copies the values, and anndata's holds the GIL for longer than the reading takes.
    if isinstance(matrix, CSRDataset):
        data, indices, all_pointers = (matrix.group[name] for name in ("data", "indices", "indptr"))
    elif sparse.issparse(matrix):
        data, indices, all_pointers = matrix.data, matrix.indices, matrix.indptr
    else:
        return matrix[rows]
    pointers = all_pointers[rows.start : rows.stop + 1]
    span = slice(int(pointers[0]), int(pointers[-1]))
    block = sparse.csr_matrix((len(pointers) - 1, matrix.shape[1]))
    block.data, block.indices, block.indptr = data[span], indices[span], pointers - pointers[0]
    return block


def _as_block(rows: Any) -> Block:
    dtype = np.float64 if rows.dtype == np.float64 else np.float32
    if not sparse.issparse(rows):
        return np.asarray(rows, dtype=dtype)
    block = sparse.csr_matrix(rows.shape)
    block.data = np.asarray(rows.data, dtype=dtype)
    block.indices = np.asarray(rows.indices, dtype=np.int32)
    block.indptr = np.asarray(rows.indptr, dtype=np.int32)
    return block
