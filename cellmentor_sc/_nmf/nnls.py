"""Non-negative least squares for many cells on one basis.

A few steps of Peaceman-Rachford splitting guess which factors a cell uses, and an active-set method then makes the
answer exact. Each cell is solved alone, so its answer does not depend on its neighbours.
"""

import numpy as np
from scipy import sparse

from .._runtime import kernel
from .lanes import LANE_BYTES, add_rows, aligned_zeros, padded
from .products import times

_SINGLES, _DOUBLES = LANE_BYTES // 4, LANE_BYTES // 8
# Both only change the speed. The stiffness suits factors of length 1, from ten types to hundreds.
_GUESSING_STEPS, _STIFFNESS = 12, 0.3
_ROWS_IN_CACHE = 96
_TOLERANCE = 1e-11


class Projector:
    """Projects prepared cells on one basis. Their products with it have its precision, and the rest is in float64."""

    def __init__(self, basis: np.ndarray) -> None:
        self.basis, self.gram = basis, basis.T.astype(np.float64) @ basis

    def __call__(self, cells: sparse.csr_matrix) -> np.ndarray:
        return nnls(self.gram, times(cells, self.basis))


def nnls(gram: np.ndarray, correlations: np.ndarray) -> np.ndarray:
    """Minimise ‖x − Wh‖ over h ≥ 0 for each cell, given WᵀW and the rows xW."""
    gram, correlations = np.asarray(gram, dtype=np.float64), np.ascontiguousarray(correlations, dtype=np.float64)
    usage = _guess(gram, correlations)
    solve_from_guesses(padded(-gram), correlations, usage, workspace(len(gram)))
    return usage


def workspace(size: int) -> tuple[np.ndarray, ...]:
    slope, optimum = padded(np.zeros((2, size)))
    return np.arange(size), np.arange(size), np.zeros((size, size + 1 + _DOUBLES)), slope, optimum


def _guess(gram: np.ndarray, correlations: np.ndarray) -> np.ndarray:
    """Split the problem for factors of length 1, and iterate in float32."""
    size, lengths = len(gram), np.sqrt(gram.diagonal())
    scales, identity = np.divide(1, lengths, out=np.zeros(size), where=lengths > 0), np.eye(size)
    reflection = 2 * _STIFFNESS * np.linalg.inv(gram * scales * scales[:, None] + _STIFFNESS * identity) - identity
    usage, room = np.empty(correlations.shape), aligned_zeros(3 * size, _SINGLES, np.float32).reshape(3, size, _SINGLES)
    _reflect(reflection.astype(np.float32), correlations, scales, room, usage)
    return usage


@kernel
def _reflect(
    reflection: np.ndarray, correlations: np.ndarray, scales: np.ndarray, room: np.ndarray, usage: np.ndarray
) -> None:
    """Repeat v = t + R(|v| + t), with one cell in each lane. The usage is what is positive of v."""
    targets, signed, folded, order = room[0], room[1], room[2], np.arange(len(scales))
    for first in range(0, len(usage), _SINGLES):
        n_lanes = min(_SINGLES, len(usage) - first)
        for k in range(len(scales)):
            for lane in range(n_lanes):
                targets[k, lane], signed[k, lane] = correlations[first + lane, k] * scales[k] / _STIFFNESS, 0
        for _ in range(_GUESSING_STEPS):
            for k in range(len(scales)):
                for lane in range(room.shape[2]):
                    folded[k, lane], signed[k, lane] = abs(signed[k, lane]) + targets[k, lane], targets[k, lane]
            for start in range(0, len(scales), _ROWS_IN_CACHE):
                for k in range(len(scales)):
                    add_rows(signed[k], reflection[k, start : start + _ROWS_IN_CACHE], order[start:], folded, 0)
        for lane in range(n_lanes):
            for k in range(len(scales)):
                value = signed[k, lane]
                usage[first + lane, k] = value * scales[k] if (value > 0) & (value < np.inf) else 0.0


@kernel
def solve_from_guesses(negated: np.ndarray, correlations: np.ndarray, usage: np.ndarray, room: tuple) -> None:
    """Go from the guesses in `usage` to the exact answers. `negated` is −WᵀW, padded to whole lanes."""
    _, free, _, _, optimum = room
    for cell in range(len(usage)):
        h, target = usage[cell], correlations[cell]
        n_free, floor = 0, 0.0
        for k in range(len(h)):
            free[n_free] = k
            n_free += h[k] > 0
            floor = max(floor, _TOLERANCE * abs(target[k]))
        for _ in range(10 * len(h)):
            _solve_free(negated, target, free[:n_free], room)
            n_left = _step_towards(optimum, free[:n_free], h)
            if n_left >= 0:
                n_free = n_left
                continue
            n_free, is_optimal = _free_descending(negated, target, h, floor, room)
            if is_optimal:
                break


@kernel
def _solve_free(negated: np.ndarray, target: np.ndarray, free: np.ndarray, room: tuple) -> None:
    """Solve without bounds on the free factors, by elimination; one that repeats earlier ones gets zero.

    The targets are the triangle's last column, and its diagonal is kept inverted.
    """
    (order, _, triangle, weights, optimum), n_free = room, np.uint64(len(free))
    for i in range(len(free)):
        row, own = triangle[i], negated[free[i]]
        for j in range(np.uint64(i), n_free):
            row[j] = -own[np.uint64(free[j])]
        row[n_free] = target[free[i]]
        for j in range(n_free + np.uint64(1), n_free + np.uint64(_DOUBLES)):
            row[j] = 0
        for m in range(i):
            weights[m] = -triangle[m, i] * optimum[m]
        for first in range(i, len(free) + 1, _DOUBLES):
            add_rows(row, weights[:i], order, triangle, first)
        optimum[i] = 1 / row[i] if row[i] > -_TOLERANCE * own[free[i]] else 0.0
    for i in range(len(free) - 1, -1, -1):
        row, rest = triangle[i], triangle[i, n_free]
        for j in range(np.uint64(i + 1), n_free):
            rest -= row[j] * optimum[j]
        optimum[i] *= rest


@kernel
def _step_towards(optimum: np.ndarray, free: np.ndarray, h: np.ndarray) -> int:
    """Move as far as the bounds allow. Return how many factors stay free, or -1 on arrival."""
    reach, n_free = 1.0, len(free)
    for i in range(n_free):
        if optimum[i] < 0:
            reach = min(reach, h[free[i]] / (h[free[i]] - optimum[i]))
    n_left = 0
    for i in range(n_free):
        k = free[i]
        if optimum[i] < 0 and h[k] / (h[k] - optimum[i]) <= reach * (1 + _TOLERANCE):
            h[k] = 0.0
        else:
            h[k] = max(0.0, (1 - reach) * h[k] + reach * optimum[i])
            free[n_left] = k
            n_left += 1
    return -1 if n_left == n_free else n_left


@kernel
def _free_descending(
    negated: np.ndarray, target: np.ndarray, h: np.ndarray, floor: float, room: tuple
) -> tuple[int, bool]:
    """Free the factors in use, and after them those that would lower the error."""
    (_, free, _, slope, used), n_used = room, 0
    for k in range(len(h)):
        slope[k], free[n_used], used[n_used] = target[k], k, h[k]
        n_used += h[k] > 0
    for first in range(0, len(h), _DOUBLES):
        add_rows(slope, used[:n_used], free, negated, first)
    n_free = n_used
    for k in range(len(h)):
        if (h[k] == 0) & (slope[k] > floor):
            free[n_free] = k
            n_free += 1
    return n_free, n_free == n_used
