"""What a query changes in its embedding: its batches are taken out, and axes of its own are added.

The factors cannot show a difference that the reference never had, such as that of a new type from its relatives.
"""

from __future__ import annotations

import numpy as np
from scipy import linalg

from .novelty import UNKNOWN_ABOVE
from .shift import Moves, times_own, type_moves

N_RESIDUAL_PCS = 10

_WEIGHT = 0.8


class EmbeddingCorrection:
    """Fitted to a sample. `places` are its embedding, in which the types lie at `centres`, and then its own components.

    Only the cells that are known say where the types lie, or a new type would pass for a batch's effect.
    """

    def __init__(
        self,
        centres: np.ndarray,
        places: np.ndarray,
        probabilities: np.ndarray,
        batches: np.ndarray,
        weights: np.ndarray,
        is_known: np.ndarray,
    ) -> None:
        self._n_axes = centres.shape[1]
        start = np.pad(centres, [(0, 0), (0, places.shape[1] - self._n_axes)])
        shares, known, their_weights = probabilities[is_known], places[is_known], weights[is_known]

        def fit(rows: np.ndarray, prior: np.ndarray) -> np.ndarray:
            residuals = known[rows] - shares[rows] @ prior
            return np.asarray(prior + type_moves(shares[rows], their_weights[rows], residuals, 0 * prior)[0])

        self._moves = Moves.fit(batches[is_known], start, fit)
        # To move each type all the way to the reference would bend clusters, and mix the batches no better.
        common = self._moves.tables[0, :, : self._n_axes]
        mean_move = weights @ probabilities @ (common - centres) / weights.sum()
        self._moves.tables[:, :, : self._n_axes] -= common - mean_move
        self._axes = _principal_axes(self._moved(places, probabilities, batches)[:, self._n_axes :])

    def __call__(
        self, places: np.ndarray, probabilities: np.ndarray, batches: np.ndarray, strangeness: np.ndarray | float
    ) -> np.ndarray:
        embedding, residuals = np.hsplit(self._moved(places, probabilities, batches), [self._n_axes])

        return np.hstack([embedding, residuals @ self._axes * strangeness])

    def _moved(self, places: np.ndarray, probabilities: np.ndarray, batches: np.ndarray) -> np.ndarray:
        return np.asarray(places - times_own(probabilities, self._moves.tables, self._moves.positions(batches)))


def without_batches(
    embedding: np.ndarray, probabilities: np.ndarray, novelty: np.ndarray, batches: np.ndarray
) -> np.ndarray:
    """Return a reference's own embedding with its batches taken out."""
    places, weights = embedding[:, :-N_RESIDUAL_PCS], np.ones(len(embedding))
    centres = probabilities.T @ places / (probabilities.sum(axis=0)[:, None] + 1e-9)
    correction = EmbeddingCorrection(centres, places, probabilities, batches, weights, novelty <= UNKNOWN_ABOVE)
    return correction(places, probabilities, batches, 0.0).astype(np.float32)


def _principal_axes(residuals: np.ndarray) -> np.ndarray:
    """Return components x `N_RESIDUAL_PCS`, each axis weighted by how far it stands above the noise."""
    axes = np.zeros((residuals.shape[1], N_RESIDUAL_PCS))
    if min(residuals.shape) > 2 * N_RESIDUAL_PCS:
        variances, vectors = linalg.eigh(np.cov(residuals.T))
        variances, vectors = variances[::-1][:N_RESIDUAL_PCS], vectors[:, ::-1][:, :N_RESIDUAL_PCS]
        # The floor is for cells that repeat each other, and so have no noise.
        noise = max(np.median(residuals.var(axis=0)), 1e-5)
        signs = np.sign(((residuals @ vectors) ** 3).sum(axis=0))
        axes[:] = vectors * signs * np.sqrt(1 - noise / np.maximum(variances, noise)) * _WEIGHT / np.sqrt(noise)
    return axes
