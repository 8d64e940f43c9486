"""The LDA embedding: a cell's place among the types, and on the main axes of its factors.

A query's batches are taken out of it, and axes of its own are added: the factors cannot show a difference that the
reference never had, such as that of a new type from its relatives.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from .._data.classes import Classes
from .classifier import Classifier
from .novelty import UNKNOWN_ABOVE
from .shift import Moves, times_own, type_moves

N_PRINCIPAL_AXES = 10

_PRINCIPAL_WEIGHT = 0.5
N_RESIDUAL_PCS = 10

_WEIGHT = 0.8


@dataclass(frozen=True)
class LdaEmbedding:
    """Where each type lies on the discriminant axes, and the affine map from usage to the principal axes."""

    positions: np.ndarray
    axes: np.ndarray
    offset: np.ndarray

    def __call__(self, usage: np.ndarray) -> np.ndarray:
        return usage @ self.axes + self.offset


class Coordinates:
    """Cells and types in the space that the types span, in which the noise is the same in all directions."""

    def __init__(self, classifier: Classifier) -> None:
        fitted = classifier.fitted_gram
        # A direction in which the types differ by no more than the noise of their profiles must not be blown up.
        values, vectors = linalg.eigh(fitted + (fitted - classifier.gram))
        self._whiten = vectors / np.sqrt(np.maximum(values, 0) + 1e-3 * values.mean() + 1e-9)
        self.types = classifier.gram @ self._whiten

    def __call__(self, products: np.ndarray) -> np.ndarray:
        return products @ self._whiten

    def map_to(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rotation, with a scale, and the offset that put the types nearest to `positions`.

        It changes no cell's neighbours, and gives every query the reference's space, whatever genes it has.
        """
        own, target = self.types - self.types.mean(axis=0), positions - positions.mean(axis=0)
        left, match, right = linalg.svd(own.T @ target, full_matrices=False)
        rotation = left @ right * match.sum() / max(np.vdot(own, own), 1e-12)
        return rotation, positions.mean(axis=0) - self.types.mean(axis=0) @ rotation


def fit_lda_embedding(classifier: Classifier, usage: np.ndarray, gram: np.ndarray, classes: Classes) -> LdaEmbedding:
    """Join the discriminant axes with the first principal axes of HWᵀ, which keep what the labels do not name."""
    types = Coordinates(classifier).types
    left, spreads, _ = linalg.svd(types - types.mean(axis=0))
    positions = _signed((left * spreads)[:, :-1])

    values, vectors = linalg.eigh(gram)
    root, centre = vectors * np.sqrt(np.maximum(values, 0)), usage.mean(axis=0)
    centred = (usage - centre) @ root
    principal = _signed((root @ linalg.eigh(centred.T @ centred)[1])[:, ::-1][:, :N_PRINCIPAL_AXES])
    spread = np.sqrt(np.mean(((usage - classes.means(usage)[classes.codes]) @ principal) ** 2)) + 1e-6
    axes = principal * _PRINCIPAL_WEIGHT / spread
    return LdaEmbedding(positions, axes, -centre @ axes)


def _signed(axes: np.ndarray) -> np.ndarray:
    """Make each axis's largest entry positive, since an eigenvector's sign is arbitrary."""
    return axes * np.where(axes.max(axis=0) >= -axes.min(axis=0), 1, -1)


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
        self, places: np.ndarray, probabilities: np.ndarray, batches: np.ndarray, query_weights: np.ndarray | float
    ) -> np.ndarray:
        embedding, residuals = np.hsplit(self._moved(places, probabilities, batches), [self._n_axes])

        return np.hstack([embedding, residuals @ self._axes * query_weights])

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
