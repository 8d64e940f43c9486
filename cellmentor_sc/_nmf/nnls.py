"""Non-negative least squares for many cells on one basis.

A few sweeps of coordinate descent guess which factors a cell uses, and an active-set method then makes the
answer exact. Each cell is solved alone, so its answer does not depend on its neighbours.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from .._runtime import kernel
from .products import times

_WARM_SWEEPS = 12
_TOLERANCE = 1e-11


class Projector:
    """Projects prepared cells on one basis, in float64."""

    def __init__(self, basis: np.ndarray) -> None:
        self.basis = np.ascontiguousarray(basis, dtype=np.float64)
        self.gram = self.basis.T @ self.basis

    def __call__(self, cells: sparse.csr_matrix) -> np.ndarray:
        return nnls(self.gram, times(cells, self.basis))


def nnls(gram: np.ndarray, correlations: np.ndarray) -> np.ndarray:
    """Minimise ‖x − Wh‖ over h ≥ 0 for each cell, given WᵀW and the rows xW."""
    usage = np.zeros(correlations.shape)
    _solve_cells(np.ascontiguousarray(gram, dtype=np.float64), np.ascontiguousarray(correlations, np.float64), usage)
    return usage


@kernel
def _solve_cells(gram: np.ndarray, correlations: np.ndarray, usage: np.ndarray) -> None:
    size = len(gram)
    slope, optimum, free = np.empty(size), np.empty(size), np.empty(size, dtype=np.int64)
    triangle = np.empty((size, size))
    for cell in range(len(usage)):
        h, target = usage[cell], correlations[cell]
        _warm_up(gram, target, h, slope)
        n_free = 0
        for k in range(size):
            if h[k] > 0:
                free[n_free] = k
                n_free += 1
        floor = _TOLERANCE * np.abs(target).max()
        for _ in range(10 * size):
            _solve_free(gram, target, free, n_free, triangle, optimum)
            n_left = _step_towards(optimum, free, n_free, h)
            if n_left >= 0:
                n_free = n_left
                continue
            n_free, is_optimal = _free_descending(gram, target, h, floor, slope, free)
            if is_optimal:
                break


@kernel
def _warm_up(gram: np.ndarray, target: np.ndarray, h: np.ndarray, slope: np.ndarray) -> None:
    for k in range(len(h)):
        slope[k] = target[k]
    for _ in range(_WARM_SWEEPS):
        for k in range(len(h)):
            if (h[k] > 0 or slope[k] > 0) and gram[k, k] > 0:
                step = max(slope[k] / gram[k, k], -h[k])
                h[k] += step
                for other in range(len(h)):
                    slope[other] -= step * gram[k, other]


@kernel
def _solve_free(
    gram: np.ndarray, target: np.ndarray, free: np.ndarray, n_free: int, triangle: np.ndarray, optimum: np.ndarray
) -> None:
    """Solve without bounds on the free factors, by Cholesky; one that repeats earlier ones gets zero."""
    for i in range(n_free):
        for j in range(i + 1):
            rest = gram[free[i], free[j]]
            for m in range(j):
                rest -= triangle[i, m] * triangle[j, m]
            if j < i:
                triangle[i, j] = rest * triangle[j, j]
            else:  # the diagonal is kept inverted
                triangle[i, i] = 1 / np.sqrt(rest) if rest > _TOLERANCE * gram[free[i], free[i]] else 0.0
        rest = target[free[i]]
        for m in range(i):
            rest -= triangle[i, m] * optimum[m]
        optimum[i] = rest * triangle[i, i]
    for i in range(n_free - 1, -1, -1):
        value = optimum[i] = optimum[i] * triangle[i, i]
        for m in range(i):
            optimum[m] -= triangle[i, m] * value


@kernel
def _step_towards(optimum: np.ndarray, free: np.ndarray, n_free: int, h: np.ndarray) -> int:
    """Move as far as the bounds allow. Return how many factors stay free, or -1 on arrival."""
    reach = 1.0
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
    gram: np.ndarray, target: np.ndarray, h: np.ndarray, floor: float, slope: np.ndarray, free: np.ndarray
) -> tuple[int, bool]:
    """Free the factors in use, and after them those that would lower the error."""
    n_used = 0
    for k in range(len(h)):
        slope[k] = target[k]
    for k in range(len(h)):
        if h[k] > 0:
            free[n_used] = k
            n_used += 1
            value = h[k]
            for other in range(len(h)):
                slope[other] -= value * gram[k, other]
    n_free = n_used
    for k in range(len(h)):
        if h[k] == 0 and slope[k] > floor:
            free[n_free] = k
            n_free += 1
    return n_free, n_free == n_used
