"""A matrix that is stored by column, copied once into an order in which its rows can be read."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from tempfile import SpooledTemporaryFile

import numpy as np
from scipy import sparse

_BYTES_IN_MEMORY = 2**28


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
