"""Summaries from which no row's own values can be read."""

from __future__ import annotations

import numpy as np

# No stored value is the mean of fewer rows than this, unless the whole cohort has fewer.
FEWEST_POOLED = 5


def pooled_runs(ordered: np.ndarray, count: int) -> np.ndarray:
    """Return the means of `count` runs of nearly equal length along each sorted row."""
    edges = np.arange(count + 1) * ordered.shape[1] // count
    return np.add.reduceat(ordered, edges[:-1], axis=1, dtype=float) / np.diff(edges)


def rounded_range(least: float, most: float) -> np.ndarray:
    """Widen a range to powers of 1.1, so that neither end is a row's own value. Neither is below zero."""
    powers = np.log(np.maximum([least, most], 1e-9)) / np.log(1.1)
    return 1.1 ** np.array([np.ceil(powers[0]) - 1, np.floor(powers[1]) + 1]) * [least > 0, 1]
