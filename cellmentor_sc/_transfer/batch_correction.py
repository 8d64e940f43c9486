"""How far each type has moved in each batch of a query, found without labels.

Expectation-maximisation alternates between assigning cells to types and moving the types. A type moves with all others
and, more closely, with those like it. A batch differs from the whole query only as far as it has the cells to show it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.spatial.distance import cdist

from .._data.classes import Classes
from .classifier import Classifier

MOST_VOTERS = 50_000

_STEPS = 8
_QUERY_PRIOR_CELLS = 50
_BATCH_PRIOR_CELLS = 150
# The prior variance of a type's own move, over that of the move common to all, and how far among types it reaches.
_OWN_MOVE, _REACH = 5.0, 0.5
# Cells are assigned without labels, so however many there are, their mean is this unsure.
_DOUBT = 0.5
# In a sample of one type, a shift cannot be told from that type's own spread, and the others would move in on it.
_TYPES_FOR_OWN_MOVES, _TYPES_FOR_GAINS = (2.0, 4.0), (1.8, 2.8)
# Cells that are very unlike the reference are too often assigned wrongly for the moves to be trusted with their labels.
_SIMILARITY_FOR_GAINS = (0.65, 0.8)
# So are cells of types that overlap: the squared distance to the nearest type, in units of noise.
_SEPARATION_FOR_GAINS = (8.0, 25.0)
# Calibrated probabilities allow for doublets. Cells shared out so widely would merge the types.
_INVERSE_TEMPERATURE = 2.0


@dataclass(frozen=True)
class Placed:
    """Some cells: their products and log-likelihoods, places, strengths and similarities, and which look known."""

    products: np.ndarray
    log_likelihoods: np.ndarray
    places: np.ndarray
    strengths: np.ndarray
    similarity: np.ndarray
    is_known: np.ndarray


@dataclass(frozen=True)
class Moves:
    """Types x axes: how far each type has moved, and how much of that may change a label."""

    found: np.ndarray
    trusted: np.ndarray


class BatchCorrection:
    """The moves of the types in a whole query, from which those in any batch follow.

    `centres` are the places of the types. Their first columns, one a type, are the discriminant's coordinates.
    """

    def __init__(self, classifier: Classifier, centres: np.ndarray, sample: Placed) -> None:
        self._classifier, self._centres, self._columns = classifier, centres, slice(len(centres))
        distances = cdist(centres[:, self._columns], centres[:, self._columns], "sqeuclidean")
        self._likeness = np.exp(-distances / (2 * _REACH**2 * distances.mean() + 1e-12))
        similarity = np.median(sample.similarity) if len(sample.similarity) else 0
        separation = np.median(np.partition(distances, 1, axis=1)[:, 1])
        self._say = np.interp(similarity, _SIMILARITY_FOR_GAINS, (0, 1)) * np.interp(
            separation, _SEPARATION_FOR_GAINS, (0, 1)
        )
        nearest = Classes(sample.log_likelihoods.argmax(axis=1), len(centres))
        # A type is left out of the shift if most cells that match it are Unknown: a new type would pass for a shift.
        self._may_vote = 2 * np.bincount(nearest.codes, sample.is_known, nearest.count) > nearest.sizes
        self.common = self._fit(sample, Moves(np.zeros_like(centres), np.zeros_like(centres)), _QUERY_PRIOR_CELLS)
        self._mean_move = nearest.sizes @ self.common.found / max(len(nearest.codes), 1)

    def of_batch(self, sample: Placed) -> Moves:
        """Return the moves in one batch."""
        return self._fit(sample, self.common, _BATCH_PRIOR_CELLS)

    def gains(self, cells: Placed, moves: Moves) -> np.ndarray:
        """Return what it adds to some cells' log-likelihoods that the types have moved."""
        return self._classifier.log_likelihoods(*self._moved(cells, moves)) - cells.log_likelihoods

    def _moved(self, cells: Placed, moves: Moves) -> tuple[np.ndarray, np.ndarray]:
        """Return the cells' products with the moved types, and how much the types' squared lengths grow."""
        trusted, centres = self._say * moves.trusted[:, self._columns], self._centres[:, self._columns]
        products = cells.products + cells.strengths[:, None] * (cells.places[:, self._columns] @ trusted.T)
        return products, np.einsum("cd,cd->c", trusted, 2 * centres + trusted)

    def shifts(self, probabilities: np.ndarray, moves: Moves) -> np.ndarray:
        """Return what to take off some cells' places: their types' moves from other batches, and the query's mean move.

        To move each type all the way to the reference would bend clusters, and mix the batches no better.
        """
        return probabilities @ (moves.found - self.common.found) + self._mean_move

    def _fit(self, cells: Placed, prior: Moves, prior_cells: float) -> Moves:
        """Return the posterior mean of the moves, as in Gaussian process regression on the types that are there."""
        nearest = cells.log_likelihoods.argmax(axis=1)
        votes = cells.is_known & self._may_vote[nearest]
        n_types = len(nearest) ** 2 / max(np.square(np.bincount(nearest)).sum(), 1)
        own_move = np.interp(n_types, _TYPES_FOR_OWN_MOVES, (0, _OWN_MOVE))
        trust, columns = np.interp(n_types, _TYPES_FOR_GAINS, (0, 1)), self._columns
        (products, growth), centres = self._moved(cells, prior), self._centres + self._say * prior.trusted
        products, places, strengths = products[votes], cells.places[votes], cells.strengths[votes, None]
        moved = products, growth
        for _ in range(_STEPS):
            shares = special.softmax(_INVERSE_TEMPERATURE * self._classifier.log_likelihoods(*moved), axis=1)
            seen = np.flatnonzero(shares.sum(axis=0) > 0.01)
            sizes, covariance = shares[:, seen].sum(axis=0), 1 + own_move * self._likeness[:, seen]
            shifts = shares[:, seen].T @ places / sizes[:, None] - self._centres[seen] - prior.found[seen]
            pulls = np.linalg.solve(covariance[seen] + np.diag(_DOUBT + prior_cells / sizes), shifts)
            # `_moved` once more, by `covariance @ pulls`. A small batch sees few types, so the two are best kept apart.
            trusted = self._say * trust * pulls[:, columns]
            reach = 2 * (centres[:, columns] @ trusted.T) + covariance @ (trusted @ trusted.T)
            further = strengths * (places[:, columns] @ trusted.T) @ covariance.T
            moved = products + further, growth + np.einsum("cs,cs->c", covariance, reach)
        own = covariance @ pulls
        return Moves(prior.found + own, prior.trusted + trust * own)
