"""Moving labels apart, as little as possible."""

import numpy as np
from scipy.optimize import isotonic_regression

_RING_LABELS = 28
_RING_CANDIDATES = 60
_SHORTEST_LABELLED = 0.1
_RING_STEP = np.radians(7.5)
_FURTHEST_PUSH = np.radians(35)


def spread(
    wanted: np.ndarray, widths: np.ndarray, low: float, high: float, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return the centres nearest to the sorted `wanted` at which labels of `widths` do not overlap."""
    packed = np.cumsum(widths) - widths / 2
    shifts = isotonic_regression(wanted - packed, weights=weights).x
    return packed + np.clip(shifts, low, max(low, high - widths.sum()))


def ring_labels(tips: np.ndarray) -> tuple[list[int], np.ndarray]:
    """Choose which vectors, sorted from length 1 down, get a label on a ring, and return them with the angles.

    A vector goes without if its label would push any label far from where its vector points.
    """
    lengths, directions = np.hypot(*tips.T), np.arctan2(tips[:, 1], tips[:, 0])
    chosen: list[int] = []
    angles = np.empty(0)
    for candidate in np.flatnonzero(lengths[:_RING_CANDIDATES] >= _SHORTEST_LABELLED).tolist():
        trial = [*chosen, candidate]
        # The eye follows a long vector to the label at its tip, so those labels move least.
        placed = _spread_angles(directions[trial], lengths[trial] ** 6)
        if len(chosen) < _RING_LABELS and np.cos(placed - directions[trial]).min() >= np.cos(_FURTHEST_PUSH):
            chosen, angles = trial, placed
    return chosen, angles


def _spread_angles(wanted: np.ndarray, weights: np.ndarray) -> np.ndarray:
    order = np.argsort(wanted)
    # The circle is opened at its widest gap.
    first = np.diff(wanted[order], append=wanted[order[0]] + 2 * np.pi).argmax() + 1
    order = np.roll(order, -first)
    unrolled = wanted[order[0]] + (wanted[order] - wanted[order[0]]) % (2 * np.pi)
    middle = (unrolled[0] + unrolled[-1]) / 2
    angles = np.empty_like(wanted)
    angles[order] = spread(unrolled, np.full(len(order), _RING_STEP), middle - np.pi, middle + np.pi, weights[order])
    return angles
