"""The few figures of each row by which its values are judged, gathered in one quick pass."""

from __future__ import annotations

import numpy as np

from ..._runtime import kernel

NEGATIVE, HIGH, BROKEN, FRACTIONAL, TOTAL, OWN_STEPS, ALL_STEPS = 0, 1, 2, 3, 4, slice(5, 8), slice(8, 11)

# Positive floats are ordered as their bits are, and only a minimum of integers can be vectorised.
_INFINITY_BITS = np.float32(np.inf).view(np.int32)


def gather_statistics(pointers: np.ndarray, columns: np.ndarray, data: np.ndarray, is_used: np.ndarray) -> np.ndarray:
    """Return rows x figures for a CSR block. Only `TOTAL` and `ALL_STEPS` count the columns that are not used."""
    figures = np.zeros((len(pointers) - 1, ALL_STEPS.stop), dtype=np.float32)
    with np.errstate(over="ignore"):
        values = np.ascontiguousarray(data, dtype=np.float32)
    bits = figures.view(np.int32)
    own = np.empty(np.diff(pointers).max(initial=0) + 1, dtype=np.float32)
    _gather(pointers, columns, values, values.view(np.int32), is_used, own, own.view(np.int32), figures, bits)
    return figures


@kernel
def _gather(
    pointers: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    value_bits: np.ndarray,
    is_used: np.ndarray,
    own: np.ndarray,
    own_bits: np.ndarray,
    figures: np.ndarray,
    figure_bits: np.ndarray,
) -> None:
    for row in range(len(figures)):
        span = slice(pointers[row], pointers[row + 1])
        genes, cell = columns[span], values[span]
        n_own, total = np.uint32(0), 0.0
        for at in range(len(cell)):
            own[n_own] = cell[at]
            n_own += np.uint32(is_used[np.uint32(genes[at])])
        for at in range(len(cell)):
            total += cell[at]
        high, n_negative, n_broken, n_fractional = np.int32(0), 0, 0, 0
        for at in range(n_own):
            high = max(high, own_bits[at])
            n_negative += own[at] < 0
            n_broken += not abs(own[at]) < np.inf
            n_fractional += own[at] != np.floor(own[at])
        figures[row, NEGATIVE], figure_bits[row, HIGH] = n_negative, min(high, _INFINITY_BITS)
        figures[row, BROKEN], figures[row, FRACTIONAL], figures[row, TOTAL] = n_broken, n_fractional, total
        _smallest_distinct(own_bits[:n_own], figure_bits[row, TOTAL + 1 : TOTAL + 4])
        _smallest_distinct(value_bits[span], figure_bits[row, TOTAL + 4 :])


@kernel
def _smallest_distinct(bits: np.ndarray, steps: np.ndarray) -> None:
    """Fill `steps` with the smallest distinct positive values, and with infinity once there are no more."""
    last = np.int32(0)
    for step in range(len(steps)):
        least = _INFINITY_BITS
        for at in range(len(bits)):
            least = min(least, bits[at] if bits[at] > last else _INFINITY_BITS)
        steps[step] = last = least
