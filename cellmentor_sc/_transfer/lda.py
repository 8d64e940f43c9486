"""The directions in factor space that tell the classes apart, and the view of H that is built on them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from .._nmf.classes import Classes
from .._nmf.normalisation import batch_offsets

_SHRINKAGE = 0.3
_PRINCIPAL_AXES = 10
_PRINCIPAL_WEIGHT = 0.5


@dataclass(frozen=True)
class Discriminant:
    """Class means, and axes along which the spread within a class is about 1."""

    means: np.ndarray
    axes: np.ndarray
    separations: np.ndarray


@dataclass(frozen=True)
class LdaEmbedding:
    """An affine map of the usage."""

    axes: np.ndarray
    offset: np.ndarray

    def __call__(self, usage: np.ndarray) -> np.ndarray:
        return usage @ self.axes + self.offset

    def aligned_to(self, usage: np.ndarray, target: np.ndarray) -> LdaEmbedding:
        """Turn, scale and move the view, which changes no cell's neighbours, to put `usage` nearest to `target`."""
        own = (usage - usage.mean(axis=0)) @ self.axes
        rotation, match = linalg.orthogonal_procrustes(own, target - target.mean(axis=0))
        axes = self.axes @ rotation * (match / max(np.vdot(own, own), 1e-12))
        return LdaEmbedding(axes, target.mean(axis=0) - usage.mean(axis=0) @ axes)


def fit_discriminant(
    usage: np.ndarray, lengths: np.ndarray, classes: Classes, batches: Classes, label_weights: np.ndarray
) -> Discriminant:
    """Solve the generalised eigenproblem of the between- and within-class scatter.

    `lengths` are those of the columns of W. Batch offsets are taken out of the class means and left in the scatter
    about them, so that the axes avoid the directions in which batches differ.
    """
    offsets = batch_offsets(
        classes.sums(usage, label_weights), batches.sums(usage, label_weights), classes.table(batches, label_weights)
    )
    means = classes.means(usage - offsets[batches.codes], label_weights)
    within = _scatter((usage - means[classes.codes]) * lengths, label_weights)
    shares = np.bincount(classes.codes, label_weights, minlength=classes.count)
    between = _scatter((means - np.average(means, axis=0, weights=shares)) * lengths, shares)
    ridge = (_SHRINKAGE * within.trace() + 1e-6 * between.trace()) / len(within) + 1e-12
    separations, axes = linalg.eigh(between, within + ridge * np.eye(len(within)))
    leading = slice(None, -classes.count, -1)
    return Discriminant(means, _signed(axes[:, leading] * lengths[:, None]), np.maximum(separations[leading], 0))


def class_scores(usage: np.ndarray, means: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Return each class's log density, up to a constant for each cell."""
    centres = means @ axes
    return usage @ (axes @ centres.T) - 0.5 * (centres**2).sum(axis=1)


def fit_lda_embedding(
    usage: np.ndarray, gram: np.ndarray, classes: Classes, discriminant: Discriminant
) -> LdaEmbedding:
    """Join the discriminant axes with the first principal axes of HWᵀ, which keep what the labels do not name."""
    values, vectors = linalg.eigh(gram)
    root = vectors * np.sqrt(np.maximum(values, 0))
    centre = usage.mean(axis=0)
    principal = root @ linalg.eigh(_scatter((usage - centre) @ root, np.ones(len(usage))))[1][:, ::-1]
    principal = _signed(principal[:, :_PRINCIPAL_AXES])
    spread = np.sqrt(np.mean(((usage - discriminant.means[classes.codes]) @ principal) ** 2)) + 1e-6
    # An axis along which the classes hardly differ is mostly noise.
    reliability = np.sqrt(discriminant.separations / (1 + discriminant.separations))
    axes = np.hstack([discriminant.axes * reliability, principal * _PRINCIPAL_WEIGHT / spread])
    return LdaEmbedding(axes, -centre @ axes)


def _scatter(deviations: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (deviations.T * weights) @ deviations / weights.sum()


def _signed(axes: np.ndarray) -> np.ndarray:
    """Make each axis's largest entry positive, since an eigenvector's sign is arbitrary."""
    return axes * np.where(axes.max(axis=0) >= -axes.min(axis=0), 1, -1)
