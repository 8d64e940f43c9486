"""The multiplicative updates of W and of H."""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

import numpy as np

from .._data.classes import Classes
from .._runtime import Threads, kernel
from .objective import Penalties, UsageSums, between_class_scatter, centroids, within_class_scatter
from .products import Tile, times


class Iterates(NamedTuple):
    """H, and H one iteration ago."""

    current: np.ndarray
    previous: np.ndarray


def floor_of(values: np.ndarray) -> np.floating:
    """Return the least value kept in W and H: the product of any three is still not denormal, which is slow."""
    return values.dtype.type(10 * np.cbrt(np.finfo(values.dtype).tiny))


def basis_penalties(
    basis: np.ndarray, sums: UsageSums, classes: Classes, penalties: Penalties, *, unit_length: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return what the penalties cost W, as a matrix to add to HᵀH, and what they reward each factor with.

    With `unit_length`, the four terms count as if each column of W had length 1. Otherwise W could grow, and H
    shrink, until they vanish.
    """
    overlap = penalties.overlap * (1 - np.eye(len(sums.gram)))
    if not unit_length:
        return overlap, np.zeros(len(overlap))
    cost = within_class_scatter(sums, classes, penalties) + penalties.sparsity * sums.by_class.sum(axis=0)
    gain = between_class_scatter(sums, classes, penalties) + (overlap * (basis.T @ basis)).sum(axis=0)
    return overlap + np.diag(np.maximum(cost, 0)), np.maximum(gain, 0)


def update_basis(
    basis: np.ndarray, sums: UsageSums, classes: Classes, penalties: Penalties, *, unit_length: bool
) -> np.ndarray:
    """Return the next W."""
    cost, gain = basis_penalties(basis, sums, classes, penalties, unit_length=unit_length)
    updated = basis @ (sums.gram + cost).astype(basis.dtype)
    _update_genes(basis, np.ascontiguousarray(sums.cross), gain.astype(basis.dtype), floor_of(basis), updated)
    return updated


def update_usage(
    tiles: list[Tile],
    basis: np.ndarray,
    usage: Iterates,
    sums: UsageSums,
    classes: Classes,
    penalties: Penalties,
    pool: Threads,
    *,
    scale: np.ndarray,
    momentum: float,
) -> UsageSums:
    """Multiply H by `scale`, update it in place and return its sums, all in one pass over the cells."""
    dtype = basis.dtype
    sizes = np.maximum(classes.sizes, 1)[:, None]
    means = centroids(sums, classes) * scale
    both_ways = penalties.pairs + penalties.pairs.T
    class_weights = np.bincount(classes.codes, penalties.cells, minlength=classes.count)[:, None]
    lower = ((class_weights * means + both_ways @ means) / sizes + penalties.sparsity).astype(dtype)
    higher = ((sums.weighted_by_class * scale + both_ways.sum(axis=1)[:, None] * means) / sizes).astype(dtype)
    gram, means, weights = basis.T @ basis, means.astype(dtype), penalties.cells.astype(dtype)

    def update(tile: Tile) -> UsageSums:
        h, codes, w = usage.current[tile.rows], classes.codes[tile.rows], weights[tile.rows]
        extrapolate(h, usage.previous[tile.rows], scale, dtype.type(momentum))
        _update_cells(h, times(tile.by_cell, basis), h @ gram, codes, w, means, lower, higher, floor_of(h))
        return _tile_sums(tile, usage.current, classes, weights)

    return reduce(_add, pool.imap(update, tiles))


def usage_sums(
    tiles: list[Tile], usage: np.ndarray, classes: Classes, penalties: Penalties, pool: Threads
) -> UsageSums:
    """Return the sums of H as it stands."""
    weights = penalties.cells.astype(usage.dtype)
    return reduce(_add, pool.imap(lambda tile: _tile_sums(tile, usage, classes, weights), tiles))


def _tile_sums(tile: Tile, usage: np.ndarray, classes: Classes, weights: np.ndarray) -> UsageSums:
    h = usage[tile.rows]
    plain, weighted = np.zeros((2, classes.count, h.shape[1]))
    squares = np.zeros(h.shape[1])
    _sum_cells(h, classes.codes[tile.rows], weights[tile.rows], plain, weighted, squares)
    return UsageSums(tile.cross(h), (h.T @ h).astype(np.float64), plain, weighted, squares)


def _add(total: UsageSums, part: UsageSums) -> UsageSums:
    for into, values in zip(total, part, strict=True):
        into += values
    return total


@kernel
def extrapolate(current: np.ndarray, previous: np.ndarray, scale: np.ndarray, momentum: np.floating) -> None:
    """Rescale the columns and carry on along the last step, in place, but never to below half."""
    half = current.dtype.type(0.5)
    for row in range(len(current)):
        for k in range(current.shape[1]):
            now, before = current[row, k] * scale[k], previous[row, k] * scale[k]
            previous[row, k] = now
            current[row, k] = max(now + momentum * (now - before), half * now)


@kernel
def _update_genes(
    basis: np.ndarray, cross: np.ndarray, gain: np.ndarray, floor: np.floating, fitted: np.ndarray
) -> None:
    for gene in range(len(basis)):
        for k in range(basis.shape[1]):
            w = basis[gene, k]
            fitted[gene, k] = max(w * ((cross[gene, k] + w * gain[k]) / (fitted[gene, k] + floor)), floor)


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
    usage: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    plain: np.ndarray,
    weighted: np.ndarray,
    squares: np.ndarray,
) -> None:
    for cell in range(len(usage)):
        y, w = codes[cell], weights[cell]
        for k in range(usage.shape[1]):
            h = usage[cell, k]
            plain[y, k] += h
            weighted[y, k] += w * h
            squares[k] += w * h * h
