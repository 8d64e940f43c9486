"""Telling from the numbers themselves whether a matrix holds linear, log or scaled values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse

from .._runtime import kernel

Values: TypeAlias = Literal["linear", "log", "log2", "log10", "scaled"]

LOG_BASES: dict[Values, float] = {"log": np.e, "log2": 2.0, "log10": 10.0}
_LARGEST_LOG = 22
_SHARE_OF_ZEROS_IN_COUNTS = 0.1
_GENES_OF_A_LIBRARY = 1000
_VALUES_TO_CALL_A_ROW_WHOLE = 10
_BULK_DEPTH = 2e6
_N_FACTS = 9


@dataclass(frozen=True)
class Survey:
    """A few numbers for each row. `smallest` and `second` are its two smallest distinct positive values."""

    n_genes: int
    lowest: np.ndarray
    highest: np.ndarray
    smallest: np.ndarray
    second: np.ndarray
    total: np.ndarray
    n_values: np.ndarray
    n_fractions: np.ndarray
    n_missing: np.ndarray
    n_infinite: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        """A number that orders the rows by their content alone, and seldom ties."""
        return self.total + np.sqrt(self.n_values + self.highest)

    def judge(self) -> tuple[Values, bool]:
        """Return the kind of values, and whether they are recognisably counts, however normalised or logged."""
        if self.lowest.min() < 0:
            return "scaled", False
        has_zeros = self.n_values.mean() <= (1 - _SHARE_OF_ZEROS_IN_COUNTS) * self.n_genes
        if not self.n_fractions.any():
            return "linear", has_zeros or self.n_genes >= _GENES_OF_A_LIBRARY
        if has_zeros and (kind := self._kind_of_counts(np.ones(len(self.total), dtype=bool))):
            return kind, True
        return "linear" if self.highest.max() > _LARGEST_LOG else "log", False

    def counts_among_logs(self) -> np.ndarray:
        """Return the rows of whole numbers, if the other rows are logs."""
        logged = self.n_fractions > 0
        if not logged.any() or self.lowest.min() < 0 or self.highest[logged].max() > _LARGEST_LOG:
            return np.array([], dtype=int)
        whole = ~logged & (self.n_values >= _VALUES_TO_CALL_A_ROW_WHOLE) & (self.highest > 1)
        return np.flatnonzero(whole & (self._kind_of_counts(logged) != "linear"))

    def usual_total(self) -> float:
        """Return the total that counts are scaled to: a million for bulk libraries, and 10,000 for cells."""
        return 1e6 if np.median(self.total / self.smallest) > _BULK_DEPTH else 1e4

    def _kind_of_counts(self, among: np.ndarray) -> Values | None:
        """Find the scale on which most rows hold a count of one and a count of two."""
        among = among & np.isfinite(self.second)
        smallest, second = self.smallest[among], self.second[among]
        # Logs that were rounded also start 0.1, 0.2.
        is_rounded = (smallest < 1) & np.isclose(smallest, smallest.round(2), rtol=1e-6)
        if 2 * is_rounded.sum() < len(smallest) and _doubles(smallest, second):
            return "linear"
        if self.highest[among].max(initial=0) > _LARGEST_LOG:
            return None
        return next((kind for kind, base in LOG_BASES.items() if _doubles(base**smallest - 1, base**second - 1)), None)


def _doubles(smallest: np.ndarray, second: np.ndarray) -> bool:
    return bool(2 * np.isclose(second, 2 * smallest, rtol=3e-3, atol=0).sum() > len(smallest))


def row_facts(block: sparse.csr_matrix) -> np.ndarray:
    """Return the arrays of a `Survey` for one block, stacked."""
    return _row_facts(block.data, block.indptr)


@kernel
def _row_facts(data: np.ndarray, indptr: np.ndarray) -> np.ndarray:
    facts = np.empty((_N_FACTS, len(indptr) - 1))
    for row in range(len(indptr) - 1):
        lowest, highest, smallest, second, total = 0.0, 0.0, np.inf, np.inf, 0.0
        n_values, n_fractions, n_missing, n_infinite = 0.0, 0.0, 0.0, 0.0
        for value in data[indptr[row] : indptr[row + 1]]:
            if not np.isfinite(value):
                n_missing += np.isnan(value)
                n_infinite += np.isinf(value)
                continue
            lowest, highest, total = min(lowest, value), max(highest, value), total + value
            n_values += value != 0
            n_fractions += value != np.floor(value)
            if 0 < value < second and value != smallest:
                smallest, second = min(smallest, value), max(smallest, value)
        facts[:, row] = lowest, highest, smallest, second, total, n_values, n_fractions, n_missing, n_infinite
    return facts
