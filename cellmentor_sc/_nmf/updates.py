"""The multiplicative updates of W and of H."""

from __future__ import annotations

from functools import reduce

import numpy as np

from .._runtime import Threads, kernel
from .classes import Classes
from .objective import Penalties, UsageSums, between_class_scatter, centroids, within_class_scatter
from .products import Tile, times


def floor_of(values: np.ndarray) -> np.floating:
    """Return the least value kept in W and H: the product of any three is still not denormal, which is slow."""
    return values.dtype.type(10 * np.cbrt(np.finfo(values.dtype).tiny))


def update_basis(
    basis: np.ndarray, sums: UsageSums, classes: Classes, penalties: Penalties, *, unit_length: bool
) -> np.ndarray:
    """Return the next W.

    With `unit_length`, the penalties on H count as if each column of W had length 1. Otherwise W could grow and H
    shrink until they vanish.
    """
    curvature = sums.gram + penalties.overlap * (1 - np.eye(len(sums.gram)))
    gain = sums.cross
    if unit_length:
        cost = within_class_scatter(sums, classes, penalties) + penalties.sparsity * sums.by_class.sum(axis=0)
        curvature = curvature + np.diag(np.maximum(cost, 0))
        gain = gain + basis * between_class_scatter(sums, classes, penalties).astype(basis.dtype)
    floor = floor_of(basis)
    return np.maximum(basis * (gain / (basis @ curvature.astype(basis.dtype) + floor)), floor)


def update_usage(
    tiles: list[Tile],
    basis: np.ndarray,
    usage: np.ndarray,
    previous: np.ndarray,
    momentum: float,
    means: np.ndarray,
    weighted_sums: np.ndarray,
    classes: Classes,
    penalties: Penalties,
    pool: Threads,
) -> UsageSums:
    dtype = usage.dtype
    sizes = np.maximum(classes.sizes, 1)[:, None]
    both_ways = penalties.pairs + penalties.pairs.T
    class_weights = np.bincount(classes.codes, penalties.cells, minlength=classes.count)[:, None]
    lower = ((class_weights * means + both_ways @ means) / sizes + penalties.sparsity).astype(dtype)
    higher = ((weighted_sums + both_ways.sum(axis=1)[:, None] * means) / sizes).astype(dtype)
    gram, means, weights = basis.T @ basis, means.astype(dtype), penalties.cells.astype(dtype)

    def update(tile: Tile) -> UsageSums:
        h, codes, w = usage[tile.rows], classes.codes[tile.rows], weights[tile.rows]
        _update_cells(h, times(tile.by_cell, basis), h @ gram, codes, w, means, lower, higher, floor_of(h))
        return _tile_sums(tile, usage, classes, weights)

    return reduce(_add, pool.imap(update, tiles))


def usage_sums(tiles: list[Tile], usage: np.ndarray, classes: Classes, penalties: Penalties) -> UsageSums:
    """Return the sums of H as it stands."""
    weights = penalties.cells.astype(usage.dtype)
    return reduce(_add, (_tile_sums(tile, usage, classes, weights) for tile in tiles))


def _tile_sums(tile: Tile, usage: np.ndarray, classes: Classes, weights: np.ndarray) -> UsageSums:
    h = usage[tile.rows]
    plain, weighted = np.zeros((2, classes.count, h.shape[1]))
    squares = np.zeros(h.shape[1])
    _sum_cells(h, classes.codes[tile.rows], weights[tile.rows], plain, weighted, squares)
    return UsageSums(times(tile.by_gene, h), (h.T @ h).astype(np.float64), plain, weighted, squares)


def _add(total: UsageSums, part: UsageSums) -> UsageSums:
    for into, values in zip(total, part, strict=True):
        into += values
    return total


@kernel
def _update_cells(
    usage: np.ndarray,
    correlations: np.ndarray,
    fitted: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
    lower: np.ndarray,
    higher: np.ndarray,
    floor: np.floating,
) -> None:
    for cell in range(len(usage)):
        y, w = codes[cell], weights[cell]
        for k in range(usage.shape[1]):
            h, b = usage[cell, k], correlations[cell, k]
            a = fitted[cell, k] + w * h + lower[y, k] + floor
            c = w * means[y, k] + higher[y, k]
            # Sums stand for the constants 2 and 4, which would widen float32 to float64.
            usage[cell, k] = max(h * (b + np.sqrt(b * b + (a + a) * (c + c))) / (a + a), floor)


@kernel
def _sum_cells(
    usage: np.ndarray, codes: np.ndarray, weights: np.ndarray, plain: np.ndarray, weighted: np.ndarray, squares: np.ndarray
) -> None:
    for cell in range(len(usage)):
        y, w = codes[cell], weights[cell]
        for k in range(usage.shape[1]):
            h = usage[cell, k]
            plain[y, k] += h
            weighted[y, k] += w * h
            squares[k] += w * h * h
