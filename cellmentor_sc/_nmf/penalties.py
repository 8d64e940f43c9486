"""From α, β, γ and δ to a weight for each cell and each pair of classes."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._data.classes import Classes
from .objective import Penalties


class PenaltyWeights(NamedTuple):
    """The weights of the within-class, between-class, sparsity and overlap terms."""

    alpha: float
    beta: float
    gamma: float
    delta: float


class PenaltyMultipliers(NamedTuple):
    """Multipliers of the weights of cells and of class pairs."""

    cells: np.ndarray
    pairs: np.ndarray


def published_penalties(penalty_weights: PenaltyWeights, classes: Classes) -> Penalties:
    """Weigh as the paper does: the two supervised terms are averages, while the error is a sum over cells."""
    n_pairs = classes.count * (classes.count - 1)
    return Penalties(
        penalty_weights.alpha / (classes.count * classes.sizes[classes.codes]),
        penalty_weights.beta / n_pairs**2 * (1 - np.eye(classes.count)),
        penalty_weights.gamma,
        penalty_weights.delta,
    )


def per_cell_penalties(penalty_weights: PenaltyWeights, classes: Classes, n_genes: int, n_factors: int) -> Penalties:
    """Weigh so that every term is a sum over cells, and their balance is the same for any number of cells or genes."""
    smaller = np.minimum.outer(classes.sizes, classes.sizes)
    return Penalties(
        np.full(len(classes.codes), float(penalty_weights.alpha)),
        penalty_weights.beta * smaller / (2 * classes.count) * (1 - np.eye(classes.count)),
        penalty_weights.gamma * np.sqrt(n_genes),
        penalty_weights.delta * len(classes.codes) * n_genes / n_factors**2,
    )


def reweighted(penalties: Penalties, multipliers: PenaltyMultipliers | None) -> Penalties:
    """Shift weight among cells and among pairs, keeping both sums."""
    if multipliers is None:
        return penalties
    return replace(
        penalties, cells=_shift(penalties.cells, multipliers.cells), pairs=_shift(penalties.pairs, multipliers.pairs)
    )


def difficulty_multipliers(usage: np.ndarray, classes: Classes, confusion: np.ndarray) -> PenaltyMultipliers:
    """Stress cells far from their centroid, classes with many errors and pairs that are confused, as published."""
    rates = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
    errors = rates.sum(axis=1) - rates.diagonal()
    distances = np.linalg.norm(usage - classes.means(usage)[classes.codes], axis=1)
    relative = distances / np.maximum(classes.means(distances[:, None])[classes.codes, 0], 1e-12)
    return PenaltyMultipliers((1 + relative) * (1 + errors[classes.codes]), 1 + classes.count * (rates + rates.T))


def _shift(weights: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
    shifted = weights * multipliers
    return shifted * (weights.sum() / shifted.sum()) if shifted.any() else shifted
