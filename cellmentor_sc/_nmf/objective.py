"""The five-term objective and its weights, from sums over cells: nothing here is larger than genes x factors."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._data.classes import Classes


@dataclass(frozen=True)
class Penalties:
    """The weights of the four terms beside the reconstruction error."""

    cells: np.ndarray
    pairs: np.ndarray
    sparsity: float
    overlap: float


class UsageSums(NamedTuple):
    """All that the loss and the next iteration need to know of H."""

    cross: np.ndarray  # XᵀH
    gram: np.ndarray  # HᵀH
    by_class: np.ndarray  # Σ h
    weighted_by_class: np.ndarray  # Σ w h
    weighted_squares: np.ndarray  # Σ w h², for each factor


class Terms(NamedTuple):
    """The terms of the objective, unsigned."""

    reconstruction: float
    within_class: float
    between_class: float
    sparsity: float
    overlap: float

    @property
    def total(self) -> float:
        return self.reconstruction + self.within_class - self.between_class + self.sparsity + self.overlap


def centroids(sums: UsageSums, classes: Classes) -> np.ndarray:
    return sums.by_class / np.maximum(classes.sizes, 1)[:, None]


def within_class_scatter(sums: UsageSums, classes: Classes, penalties: Penalties) -> np.ndarray:
    """Return Σ w (h − μ)² for each factor."""
    means = centroids(sums, classes)
    class_weights = np.bincount(classes.codes, penalties.cells, minlength=classes.count)
    return sums.weighted_squares - 2 * (means * sums.weighted_by_class).sum(axis=0) + class_weights @ means**2


def between_class_scatter(sums: UsageSums, classes: Classes, penalties: Penalties) -> np.ndarray:
    """Return Σ v (μ_c − μ_d)² for each factor."""
    means = centroids(sums, classes)
    both_ways = penalties.pairs + penalties.pairs.T
    return both_ways.sum(axis=1) @ means**2 - (means * (both_ways @ means)).sum(axis=0)


def loss_terms(
    squared_norm: float, basis: np.ndarray, sums: UsageSums, classes: Classes, penalties: Penalties
) -> Terms:
    """Evaluate the objective, given ‖X‖²."""
    gram = (basis.T @ basis).astype(np.float64)
    fitted = float(np.vdot(basis, sums.cross))
    return Terms(
        0.5 * (squared_norm - 2 * fitted + float(np.vdot(gram, sums.gram))),
        0.5 * float(within_class_scatter(sums, classes, penalties).sum()),
        0.5 * float(between_class_scatter(sums, classes, penalties).sum()),
        penalties.sparsity * float(sums.by_class.sum()),
        0.5 * penalties.overlap * float(gram.sum() - gram.trace()),
    )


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
