"""Any stored matrix, as blocks of rows in memory."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
from anndata.abc import CSCDataset, CSRDataset
from scipy import sparse

from ..._runtime import R, Threads, progress, row_slices, threads
from ..csr import Block, from_arrays

_ROWS = 1024
_FIRST_ROWS = 128
_MOST_VALUES = 2**25
_STRIP_VALUES = 2**24
_BYTES_IN_MEMORY = 2**28


def by_rows(matrix: Any) -> Any:
    """Return a matrix whose blocks of rows are cheap to read, as often as need be. Most are that already."""
    if isinstance(matrix, CSCDataset):
        return _transposed(matrix, _file_strips(matrix))
    if not _is_dask(matrix):
        return _as_csr(matrix)
    from .dask_blocks import with_shared_steps_done

    if matrix.numblocks[0] > 1 or matrix.numblocks[1] == 1:
        return with_shared_steps_done(matrix, 0)
    chunks = with_shared_steps_done(matrix, 1).to_delayed().ravel()
    return _transposed(matrix, (_as_csc(chunk.compute()) for chunk in chunks))


def map_blocks(
    matrix: Any,
    function: Callable[..., R],
    *per_row: np.ndarray,
    wanted: np.ndarray | None = None,
    n_jobs: int | None,
    task: str,
) -> Iterator[R]:
    """Yield `function(block, *its part of each per_row array)` for consecutive blocks of rows.

    A block is a dense array, or a CSR matrix with int32 indices, of float32 or float64. It may share memory
    with `matrix`, so `function` must not change it. A block with no row in the mask `wanted` is not read.
    A Dask array is worked on by the user's scheduler.
    """
    matrix = by_rows(matrix)
    wanted = np.ones(matrix.shape[0], dtype=bool) if wanted is None else wanted
    with threads(1 if _is_dask(matrix) else n_jobs) as pool:
        if _is_dask(matrix):
            from .dask_blocks import map_chunks

            for results in map_chunks(matrix, partial(_map_chunk, function), wanted, per_row, task):
                yield from results
        else:
            slices = _block_slices(matrix, wanted)
            yield from progress(_map_rows(matrix, slices, function, per_row, pool), task, len(slices))


def first_block(matrix: Any) -> Block:
    """Read a few rows from the top of what `by_rows` returned."""
    rows = slice(0, min(_FIRST_ROWS, matrix.shape[0]))
    return _as_block(_as_csr(matrix[rows].compute()) if _is_dask(matrix) else _slice(matrix, rows))


def stack(blocks: Sequence[Block]) -> Block:
    return sparse.vstack(blocks, format="csr") if sparse.issparse(blocks[0]) else np.concatenate(blocks)


def _is_dask(matrix: Any) -> bool:
    return hasattr(matrix, "__dask_graph__")


def _as_csr(matrix: Any) -> Any:
    return _as_csc(matrix).tocsr() if sparse.issparse(matrix) and matrix.format != "csr" else matrix


def _as_csc(matrix: Any) -> sparse.csc_matrix:
    """Files may hold sparse float16, which scipy can carry but neither slice nor convert."""
    if getattr(matrix, "format", None) != "csc":
        return sparse.csc_matrix(_as_block(matrix))
    data = matrix.data.astype(np.float32) if matrix.dtype == np.float16 else matrix.data
    return sparse.csc_matrix((data, matrix.indices, matrix.indptr), matrix.shape)


def _transposed(matrix: Any, strips: Iterator[sparse.csc_matrix]) -> Transposed:
    return Transposed(strips, matrix.shape, np.float64 if matrix.dtype == np.float64 else np.float32, _ROWS)


def _file_strips(matrix: Any) -> Iterator[sparse.csc_matrix]:
    """Yield runs of columns that hold about the same number of values."""
    pointers = matrix.group["indptr"][:]
    edges = [0, *(np.flatnonzero(np.diff(pointers[:-1] // _STRIP_VALUES)) + 1), matrix.shape[1]]
    for start, stop in pairwise(edges):
        span = slice(int(pointers[start]), int(pointers[stop]))
        data = matrix.group["data"][span]
        arrays = data.astype(np.result_type(data, np.float32)), matrix.group["indices"][span]
        yield sparse.csc_matrix((*arrays, pointers[start : stop + 1] - span.start), (matrix.shape[0], stop - start))


def _block_slices(matrix: Any, wanted: np.ndarray) -> list[slice]:
    is_sparse = getattr(matrix, "format", None) == "csr"
    size = _ROWS if is_sparse else min(_ROWS, _MOST_VALUES // matrix.shape[1] + 1)
    return [rows for rows in row_slices(matrix.shape[0], size) if wanted[rows].any()]


def _map_rows(
    matrix: Any, slices: list[slice], function: Callable[..., R], per_row: Sequence[np.ndarray], pool: Threads
) -> Iterator[R]:
    def run(item: tuple[slice, Any]) -> R:
        rows, block = item
        return function(_as_block(block), *(values[rows] for values in per_row))

    # Files are read by this thread alone, while the pool computes.
    return pool.imap(run, ((rows, _slice(matrix, rows)) for rows in slices))


def _map_chunk(function: Callable[..., R], chunk: Any, wanted: np.ndarray, *per_row: np.ndarray) -> list[R]:
    rows = _as_csr(chunk)
    with threads(1) as serial:
        return list(_map_rows(rows, _block_slices(rows, wanted), function, per_row, serial))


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
    return from_arrays((pointers - pointers[0], indices[span], data[span]), matrix.shape[1])


def _as_block(rows: Any) -> Block:
    dtype = np.float64 if rows.dtype == np.float64 else np.float32
    if not sparse.issparse(rows):
        return np.asarray(rows, dtype=dtype)
    pointers, columns = (np.asarray(part, dtype=np.int32) for part in (rows.indptr, rows.indices))
    return from_arrays((pointers, columns, np.asarray(rows.data, dtype=dtype)), rows.shape[1])


class Transposed:
    """Each strip of columns, sorted by row, in memory or, when that grows large, in a temporary file.

    Every column must be read to find any row. Without this copy, the file would be read again for each band of rows.
    """

    format = "csr"

    def __init__(self, strips: Iterable[sparse.csc_matrix], shape: tuple[int, int], dtype: type, step: int) -> None:
        self.shape, self._step = shape, step
        self._entry = np.dtype([("row", np.int32), ("column", np.int32), ("value", dtype)])
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        # For each strip, where in the file every `step`-th row starts.
        self._offsets: list[np.ndarray] = []
        first_column = 0
        for strip in strips:
            self._append(strip.tocsr(), first_column)
            first_column += strip.shape[1]

    def __getitem__(self, rows: slice) -> sparse.csr_matrix:
        first, last = rows.start // self._step, -(-rows.stop // self._step)
        parts = []
        for offsets in self._offsets:
            self._file.seek(offsets[first])
            parts.append(self._file.read(offsets[last] - offsets[first]))
        entries = np.frombuffer(b"".join(parts), self._entry)
        entries = entries[(entries["row"] >= rows.start) & (entries["row"] < rows.stop)]
        places = (entries["row"] - rows.start, entries["column"])
        return sparse.csr_matrix((entries["value"], places), (rows.stop - rows.start, self.shape[1]))

    def _append(self, strip: sparse.csr_matrix, first_column: int) -> None:
        entries = np.empty(strip.nnz, self._entry)
        entries["row"] = np.repeat(np.arange(self.shape[0], dtype=np.int32), np.diff(strip.indptr))
        entries["column"], entries["value"] = strip.indices + first_column, strip.data
        starts = np.append(strip.indptr[: -1 : self._step], strip.nnz).astype(np.int64)
        self._offsets.append(self._file.tell() + starts * self._entry.itemsize)
        self._file.write(entries.data)
