"""Keeping the scaled rows of the last data worked on, so that a split need not read them again."""

import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from ..._data.matrix.columns import Columns
from ..._runtime import T, kernel
from ..rows import Rows

_BYTES_KEPT = 2**27


@dataclass
class Loaded:
    """Scaled rows, which features they had, and the latest results worked out from them."""

    rows: Rows
    measured: np.ndarray
    _results: dict[Hashable, Any] = field(default_factory=dict)
    _bytes: int = 0

    def remember(self, question: Hashable, answer: Callable[[], T]) -> T:
        """Return `answer()`, an array or a dataclass of arrays, unless the same question was asked lately."""
        if question in self._results:
            result = self._results.pop(question)
        else:
            result = answer()
            self._bytes += _size(result)
        while self._bytes > _BYTES_KEPT and self._results:
            self._bytes -= _size(self._results.pop(next(iter(self._results))))
        self._results[question] = result
        return result


def _size(result: Any) -> int:
    parts = [result] if isinstance(result, np.ndarray) else vars(result).values()
    return sum(getattr(part, "nbytes", 0) for part in parts)


_last: dict[Hashable, Loaded] = {}


def cached(
    adata: AnnData, columns: Columns, space_id: str, batches: np.ndarray | None, load: Callable[[], Loaded]
) -> Loaded:
    """Return `load()`, unless these very values were the last to be loaded. They are dropped with `adata`."""
    matrix = columns.source.matrix
    layout = matrix.shape, columns.positions.tobytes(), None if batches is None else batches.astype(np.int32).tobytes()
    key = (space_id, layout, _content(adata, matrix))
    loaded = _last.get(key)
    if loaded is None:
        _last.clear()
        loaded = _last[key] = load()
        weakref.finalize(adata, _last.pop, key, None)
    return loaded


def _content(adata: AnnData, matrix: Any) -> Hashable:
    """Return something that changes when the values do, even if they are changed in place."""
    if sparse.issparse(matrix) and matrix.format in {"csr", "csc"}:
        arrays, layout = [matrix.data, matrix.indices, matrix.indptr], matrix.format
    elif isinstance(matrix, np.ndarray):
        arrays, layout = [np.asarray(matrix)], matrix.strides
    else:
        return id(adata), getattr(matrix, "name", None)
    words = (np.ravel(array, order="K").view(f"u{min(array.itemsize, 4)}") for array in arrays)
    return layout, matrix.dtype, *map(_checksum, words)


@kernel
def _checksum(words: np.ndarray) -> np.uint64:
    total = np.uint64(0)
    for place in range(len(words)):
        total += np.uint64(words[place]) * np.uint64(np.uint32(2 * place + 1))
    return total
