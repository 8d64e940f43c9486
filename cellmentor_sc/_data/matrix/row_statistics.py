"""The few figures of each row by which its values are judged, gathered in one quick pass."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..._runtime import kernel
from ..csr import Block, Csr, csr_arrays

# Few logs are higher than the first, and none is higher than the second.
HIGH_FOR_A_LOG, LARGEST_LOG = 22, 40

_N_VALUES, _N_NEGATIVE, _N_HIGH, _N_FRACTIONAL, _N_MISSING, _N_INFINITE, _TOTAL, _WHOLE_TOTAL, _MAXIMUM = range(9)
_STEPS, _WHOLE_STEPS, _N_FIGURES = 9, 12, 15
# Positive floats are ordered as their bits are, and only a minimum of integers can be vectorised.
_INFINITY_BITS = np.float32(np.inf).view(np.int32)


def _figure(at: int | slice, meaning: str) -> property:
    return property(lambda self: self.figures[:, at], doc=meaning)


@dataclass(frozen=True)
class RowStatistics:
    """Figures of the `n_columns` that are in use, so that antibody counts have no say. NaN and inf are only counted."""

    figures: np.ndarray
    n_columns: int

    n_values = _figure(_N_VALUES, "The number of values other than zero.")
    n_negative = _figure(_N_NEGATIVE, "The number of negative values.")
    n_high = _figure(_N_HIGH, "The number of values that are high for a log.")
    n_fractional = _figure(_N_FRACTIONAL, "The number of values with decimals.")
    n_missing = _figure(_N_MISSING, "The number of NaN.")
    n_infinite = _figure(_N_INFINITE, "The number of infinite values.")
    totals = _figure(_TOTAL, "The sum.")
    maxima = _figure(_MAXIMUM, "The largest value, or zero if none is positive.")
    steps = _figure(slice(_STEPS, _WHOLE_STEPS), "The three smallest distinct positive values, and then infinity.")
    whole_totals = _figure(_WHOLE_TOTAL, "The sum, with the columns that are not in use.")
    whole_steps = _figure(slice(_WHOLE_STEPS, _N_FIGURES), "The steps, with the columns that are not in use.")

    @classmethod
    def of(cls, is_used: np.ndarray, block: Block) -> RowStatistics:
        (pointers, columns, data), figures = csr_arrays(block), np.zeros((block.shape[0], _N_FIGURES), dtype=np.float32)
        with np.errstate(over="ignore"):
            values = np.ascontiguousarray(data, dtype=np.float32)
        _gather((pointers, columns, values), is_used, np.empty(np.diff(pointers).max(initial=0) + 1, "f"), figures)
        return cls(figures, int(is_used.sum()))

    @classmethod
    def joined(cls, parts: Iterable[RowStatistics]) -> RowStatistics:
        blocks = list(parts)
        return cls(np.concatenate([block.figures for block in blocks]), blocks[0].n_columns)

    def __getitem__(self, rows: np.ndarray | slice) -> RowStatistics:
        return RowStatistics(self.figures[rows], self.n_columns)

    def __len__(self) -> int:
        return len(self.figures)

    @property
    def is_whole(self) -> np.ndarray:
        """Marks the rows of whole numbers, give or take an odd value."""
        return self.n_fractional <= 0.01 * self.n_values

    @property
    def is_beyond_log(self) -> np.ndarray:
        """Marks the rows with more values that are too high for logs than an odd one or two."""
        return (self.maxima > LARGEST_LOG) & (self.n_high > 1 + 0.01 * self.n_values)

    @property
    def negative_share(self) -> float:
        """The share of negative values among all but the zeros."""
        return float(self.n_negative.sum(dtype=float) / max(self.n_values.sum(dtype=float), 1))

    @property
    def zero_share(self) -> float:
        return 1 - float(np.mean(self.n_values + self.n_missing, dtype=float)) / max(self.n_columns, 1)

    @property
    def sizes(self) -> np.ndarray:
        """A number that orders the rows by their content alone, and seldom ties."""
        return self.totals + np.sqrt(self.n_values + self.maxima, dtype=float)


@kernel
def _gather(rows: Csr, is_used: np.ndarray, room: np.ndarray, figures: np.ndarray) -> None:
    pointers, columns, values = rows
    zero, (value_bits, own_bits) = np.float32(0), (values.view(np.int32), room.view(np.int32))
    figure_bits = figures.view(np.int32)
    for row in range(len(figures)):
        span = slice(pointers[row], pointers[row + 1])
        genes, cell = columns[span], values[span]
        own, n_missing, n_infinite, whole_total = room[: len(cell)], 0, 0, 0.0
        # A column that is not in use counts as zero, which no figure heeds.
        for at in range(len(cell)):
            own[at] = cell[at] if is_used[np.uint32(genes[at])] else zero
        for at in range(len(cell)):
            whole_total += cell[at] if abs(cell[at]) < np.inf else 0.0
        for at in range(len(cell)):
            n_missing += own[at] != own[at]
            n_infinite += abs(own[at]) == np.inf
            own[at] = own[at] if abs(own[at]) < np.inf else zero
        highest, total, n_values, n_negative, n_high, n_fractional = np.int32(0), 0.0, 0, 0, 0, 0
        for at in range(len(cell)):
            highest = max(highest, own_bits[at])
            total += own[at]
            n_values += own[at] != 0
            n_negative += own[at] < 0
            n_high += own[at] > HIGH_FOR_A_LOG
            n_fractional += own[at] != np.floor(own[at])
        for place, count in enumerate((n_values, n_negative, n_high, n_fractional, n_missing, n_infinite)):
            figures[row, place] = count
        figures[row, _TOTAL], figures[row, _WHOLE_TOTAL], figure_bits[row, _MAXIMUM] = total, whole_total, highest
        _smallest_distinct(own_bits[: len(cell)], figure_bits[row, _STEPS:_WHOLE_STEPS])
        _smallest_distinct(value_bits[span], figure_bits[row, _WHOLE_STEPS:])


@kernel
def _smallest_distinct(bits: np.ndarray, steps: np.ndarray) -> None:
    """Fill `steps` with the smallest distinct positive values, and with infinity once there are no more."""
    last = np.int32(0)
    for step in range(len(steps)):
        least = _INFINITY_BITS
        for at in range(len(bits)):
            least = min(least, bits[at] if bits[at] > last else _INFINITY_BITS)
        steps[step] = last = least
