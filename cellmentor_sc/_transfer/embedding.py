"""The LDA embedding: a cell's place among the types, and on the main axes of its factors."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from .._data.classes import Classes
from .classifier import Classifier

N_PRINCIPAL_AXES = 10

_PRINCIPAL_WEIGHT = 0.5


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
