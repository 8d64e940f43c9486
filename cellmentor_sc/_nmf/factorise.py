"""The loop that alternates the two updates."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice

import numpy as np

from .._data.classes import Classes
from .._runtime import Threads, progress
from .objective import Penalties, Terms, loss_terms
from .products import Tile
from .updates import Iterates, extrapolate, update_basis, update_usage, usage_sums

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
    """How the iterations are run."""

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
