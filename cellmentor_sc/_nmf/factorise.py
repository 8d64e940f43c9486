"""The multiplicative updates of W and of H, and the loop that alternates them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from .._data.classes import Classes
from .._runtime import Threads, kernel, progress
from .objective import Penalties, Terms, UsageSums, between_class_scatter, centroids, loss_terms, within_class_scatter
from .products import Tile, times

_MOMENTUM_RAMP = 3


class RunawayError(ArithmeticError):
    """The between-class term has outgrown all others, and the objective is falling without bound."""


@dataclass(frozen=True)
class Factors:
    """W and H, with the terms of the loss after each iteration."""

    basis: np.ndarray
    usage: np.ndarray
    loss: tuple[Terms, ...] = ()


@dataclass(frozen=True)
class Schedule:
    n_iter: int
    unit_length: bool
    momentum: float


def factorise(
    tiles: list[Tile], start: Factors, classes: Classes, penalties: Penalties, schedule: Schedule, pool: Threads
) -> Factors:
    """Run the multiplicative updates from `start`, which is left as it is."""
    steps = islice(iterate(tiles, start, classes, penalties, schedule, pool), schedule.n_iter)
    empty_error = sum(tile.squared_norm for tile in tiles) / 2
    for factors in progress(steps, "Factorising", schedule.n_iter):
        last = factors.loss[-1]
        # Factors that explode take the error with them, and fit the cells worse than none at all.
        if not (
            last.total > -last.between_class / 2 - 1
            and last.reconstruction < max(empty_error, factors.loss[0].reconstruction) + 1
        ):
            raise RunawayError
    return factors


def iterate(
    tiles: list[Tile], start: Factors, classes: Classes, penalties: Penalties, schedule: Schedule, pool: Threads
) -> Iterator[Factors]:
    """Yield the factors after each iteration, without end. Each shares its H with the next."""
    basis, previous_basis, loss = start.basis.copy(), start.basis.copy(), start.loss
    usage = Iterates(start.usage.copy(), start.usage.copy())
    sums = usage_sums(tiles, usage.current, classes, penalties, pool)
    squared_norm = sum(tile.squared_norm for tile in tiles)
    ones = np.ones(basis.shape[1], dtype=basis.dtype)
    for step in count():
        momentum = schedule.momentum * step / (step + _MOMENTUM_RAMP)
        extrapolate(basis, previous_basis, ones, basis.dtype.type(momentum))
        basis = update_basis(basis, sums, classes, penalties, unit_length=schedule.unit_length)
        lengths = np.sqrt(np.einsum("gk,gk->k", basis, basis)) if schedule.unit_length else ones
        basis /= lengths
        previous_basis /= lengths
        sums = update_usage(tiles, basis, usage, sums, classes, penalties, pool, scale=lengths, momentum=momentum)
        loss = (*loss, loss_terms(squared_norm, basis, sums, classes, penalties))
        yield Factors(basis, usage.current, loss)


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
        _update_cells(h, times(tile.by_cell, basis), h @ gram, (codes, w), (means, lower, higher), floor_of(h))
        return _tile_sums(tile, usage.current, classes, weights)

    return reduce(_add, pool.imap(update, tiles))


def usage_sums(
    tiles: list[Tile], usage: np.ndarray, classes: Classes, penalties: Penalties, pool: Threads
) -> UsageSums:
    weights = penalties.cells.astype(usage.dtype)
    return reduce(_add, pool.imap(lambda tile: _tile_sums(tile, usage, classes, weights), tiles))


def _tile_sums(tile: Tile, usage: np.ndarray, classes: Classes, weights: np.ndarray) -> UsageSums:
    h = usage[tile.rows]
    plain, weighted = np.zeros((2, classes.count, h.shape[1]))
    squares = np.zeros(h.shape[1])
    _sum_cells(h, classes.codes[tile.rows], weights[tile.rows], (plain, weighted, squares))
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
    usage: np.ndarray, correlations: np.ndarray, fitted: np.ndarray, by_cell: tuple, by_class: tuple, floor: np.floating
) -> None:
    (codes, weights), (means, lower, higher) = by_cell, by_class
    for cell in range(len(usage)):
        y, w = codes[cell], weights[cell]
        for k in range(usage.shape[1]):
            h, b = usage[cell, k], correlations[cell, k]
            a = fitted[cell, k] + w * h + lower[y, k] + floor
            c = w * means[y, k] + higher[y, k]
            # Sums stand for the constants 2 and 4, which would widen float32 to float64.
            usage[cell, k] = max(h * (b + np.sqrt(b * b + (a + a) * (c + c))) / (a + a), floor)


@kernel
def _sum_cells(usage: np.ndarray, codes: np.ndarray, weights: np.ndarray, sums: tuple) -> None:
    plain, weighted, squares = sums
    for cell in range(len(usage)):
        y, w = codes[cell], weights[cell]
        for k in range(usage.shape[1]):
            h = usage[cell, k]
            plain[y, k] += h
            weighted[y, k] += w * h
            squares[k] += w * h * h
