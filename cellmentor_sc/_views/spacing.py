"""Moving labels apart, as little as possible."""

from __future__ import annotations

import numpy as np
from scipy.optimize import isotonic_regression


def spread(wanted: np.ndarray, widths: np.ndarray, low: float = -np.inf, high: float = np.inf) -> np.ndarray:
    """Return the centres nearest to the sorted `wanted` at which labels of `widths` do not overlap."""
    packed = np.cumsum(widths) - widths / 2
    return packed + np.clip(isotonic_regression(wanted - packed).x, low, max(low, high - widths.sum()))


def spread_angles(wanted: np.ndarray, step: float) -> np.ndarray:
    """Return angles near `wanted` that are at least `step` apart, all round the circle."""
    order = np.argsort(wanted)
    # The circle is opened at its widest gap.
    first = np.diff(wanted[order], append=wanted[order[0]] + 2 * np.pi).argmax() + 1
    order = np.roll(order, -first)
    unrolled = wanted[order[0]] + (wanted[order] - wanted[order[0]]) % (2 * np.pi)
    middle = (unrolled[0] + unrolled[-1]) / 2
    angles = np.empty_like(wanted)
    angles[order] = spread(unrolled, np.full(len(order), step), middle - np.pi, middle + np.pi)
    return angles
