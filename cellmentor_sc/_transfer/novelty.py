"""How unlike its likeliest class a cell is.

A new type of a known tissue lacks the signature of the class that it comes nearest to. A cell of another tissue may
have that signature by chance, but its genes as a whole do not follow the class's profile.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._nmf.classes import Classes
from .lda import Discriminant
from .projection import Projected

UNKNOWN_ABOVE = 1.0

# How much of its type's signature a cell may lose to another protocol, and the room that is given on top.
_PROTOCOL_SPREAD = 0.3
_ALLOWANCE = 1.43
_PRIOR_CELLS = 10
_PROFILE_WEIGHT = 0.63
# A cell's correlation with its class grows with about this power of the genes detected.
_DEPTH_POWER = 0.2
_LEAST_RESEMBLANCE = 0.02


@dataclass(frozen=True)
class Novelty:
    """For each class, its signature and its profile as linear functions of the usage, and what is usual of both."""

    centre: np.ndarray
    signatures: np.ndarray
    allowances: np.ndarray
    profiles: np.ndarray
    profile_means: np.ndarray
    resemblances: np.ndarray
    n_genes: int
    length: float

    def __call__(self, cells: Projected, codes: np.ndarray, shifts: np.ndarray | float = 0.0) -> np.ndarray:
        """Return about 0 for a typical cell of the class, and above 1 for a stranger."""
        unlikeness = np.maximum(1 - self._resemblance(cells, codes) / self.resemblances[codes], 0)
        return self._shortfall(cells.factors - shifts, codes) / self.allowances[codes] + _PROFILE_WEIGHT * unlikeness

    def _shortfall(self, usage: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return the share that each cell lacks of the way from the centre of all classes to its own class."""
        return 1 - np.einsum("ik,ik->i", usage - self.centre, self.signatures[codes])

    def _resemblance(self, cells: Projected, codes: np.ndarray) -> np.ndarray:
        """Return each cell's correlation over genes with its class, with the effect of depth taken out."""
        products = np.einsum("ik,ik->i", cells.factors, self.profiles[codes]) - cells.totals * self.profile_means[codes]
        spreads = np.sqrt(np.maximum(self.length**2 - cells.totals**2 / self.n_genes, 1e-6))
        return products / spreads / np.maximum(cells.n_genes, 1) ** _DEPTH_POWER


def fit_novelty(
    cells: Projected,
    classes: Classes,
    label_weights: np.ndarray,
    discriminant: Discriminant,
    basis: np.ndarray,
    length: float,
) -> Novelty:
    """Learn what is usual from out-of-fold usage. `length` is that of a prepared cell."""
    centre = discriminant.means.mean(axis=0)
    directions = (discriminant.means - centre) @ discriminant.axes
    signatures = directions / ((directions**2).sum(axis=1, keepdims=True) + 1e-12) @ discriminant.axes.T
    profiles = discriminant.means @ basis.T
    profiles /= np.sqrt(len(basis)) * profiles.std(axis=1, keepdims=True) + 1e-12
    ones = np.ones(classes.count)
    rough = Novelty(centre, signatures, ones, profiles @ basis, profiles.mean(axis=1), ones, len(basis), length)

    squares = np.bincount(
        classes.codes, label_weights * rough._shortfall(cells.factors, classes.codes) ** 2, classes.count
    )
    sizes = np.bincount(classes.codes, label_weights, classes.count)
    variances = (squares + _PRIOR_CELLS * np.median(squares / (sizes + 1e-12))) / (sizes + _PRIOR_CELLS)
    resemblances = classes.means(rough._resemblance(cells, classes.codes)[:, None], label_weights)[:, 0]
    return replace(
        rough,
        allowances=_ALLOWANCE * np.sqrt(variances + _PROTOCOL_SPREAD**2),
        resemblances=np.maximum(resemblances, _LEAST_RESEMBLANCE),
    )
