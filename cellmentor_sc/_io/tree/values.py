"""What a matrix holds, as a tree needs to know it: cohorts also come scaled, rounded or with gaps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse

from ..._runtime import kernel
from ..matrix.scale import RowStatistics, detect_scale, mixed_rows, row_statistics

Values: TypeAlias = Literal["linear", "log", "log2", "log10", "scaled"]

LOGS = {"log", "log2", "log10"}
_SHARE_OF_ZEROS_IN_COUNTS = 0.1
_GENES_OF_A_LIBRARY = 1000
_GENES_DETECTED_IN_BULK = 8000


@dataclass(frozen=True)
class MatrixSummary:
    """The survey of the finite values, and for each row their sum and how many of them are of each sort."""

    statistics: RowStatistics
    n_genes: int
    total: np.ndarray
    n_values: np.ndarray
    n_unrounded: np.ndarray
    n_missing: np.ndarray
    n_infinite: np.ndarray

    @classmethod
    def of(cls, blocks: Sequence[tuple[RowStatistics, np.ndarray]], n_genes: int) -> MatrixSummary:
        """Join what `count_block` found."""
        surveys, tallies = zip(*blocks, strict=True)
        return cls(
            RowStatistics(np.concatenate([statistics.figures for statistics in surveys])), n_genes, *np.hstack(tallies)
        )

    @property
    def sizes(self) -> np.ndarray:
        """A number that orders the rows by their content alone, and seldom ties."""
        return self.total + np.sqrt(self.n_values + self.statistics.maxima)

    @property
    def usual_total(self) -> float:
        """What counts are scaled to: a million for bulk libraries, which detect most genes, and 10,000 for cells."""
        return 1e6 if self.n_values.mean() >= _GENES_DETECTED_IN_BULK else 1e4

    def detect_scale(self) -> tuple[Values, bool]:
        """Return the kind of values, and whether they are recognisably counts, however normalised or logged."""
        statistics, has_zeros = self.statistics, self._share_of_zeros >= _SHARE_OF_ZEROS_IN_COUNTS
        if statistics.is_negative.any():
            return "scaled", False
        if statistics.is_whole.all():
            return "linear", has_zeros or self.n_genes >= _GENES_OF_A_LIBRARY
        # Logs that were rounded start 0.1, 0.2, just as normalised counts may.
        if has_zeros and self.n_unrounded.any() and statistics.is_counted and (scale := detect_scale(statistics)):
            return scale.values, True
        return "linear" if statistics.is_beyond_log.any() else "log", False

    def odd_rows(self) -> np.ndarray:
        """Mark the rows of the rarer sort, if some are surely linear and others surely logs."""
        if self.statistics.is_negative.any() or not self.n_unrounded.any():
            return np.zeros(len(self.total), dtype=bool)
        return min(mixed_rows(self.statistics), key=np.count_nonzero)

    @property
    def _share_of_zeros(self) -> float:
        return 1 - float(np.mean(self.n_values + self.n_missing)) / self.n_genes


def count_block(block: sparse.csr_matrix) -> tuple[RowStatistics, np.ndarray]:
    """Return the parts of a `Census` for one block, whose NaN and infinite values are set to zero on the way."""
    tallies = _tally(block.data, block.indptr)
    return row_statistics(block.indptr, block.indices, block.data, np.arange(block.shape[1], dtype=np.int32)), tallies


@kernel
def _tally(data: np.ndarray, indptr: np.ndarray) -> np.ndarray:
    tallies = np.empty((5, len(indptr) - 1))
    for row in range(len(indptr) - 1):
        total = n_values = n_unrounded = n_missing = n_infinite = 0.0
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            value = data[entry]
            if np.isfinite(value):
                total += value
                n_values += value != 0
                n_unrounded += abs(100 * value - np.rint(100 * value)) > 1e-3
            else:
                n_missing += np.isnan(value)
                n_infinite += np.isinf(value)
                data[entry] = 0
        for place, tally in enumerate((total, n_values, n_unrounded, n_missing, n_infinite)):
            tallies[place, row] = tally
    return tallies
