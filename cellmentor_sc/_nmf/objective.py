"""The five-term objective, from sums over cells: nothing here is larger than genes x factors."""

from __future__ import annotations

from dataclasses import dataclass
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
    """Return the mean usage of each class."""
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
