"""Labelled cells as a fit takes them: each with one type, and none that a model could give away."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from .._data.classes import Classes
from .._nmf.normalisation import row_totals
from .classifier import Classifier, ProbabilityCalibration
from .profiles import GeneChoice, ProfileFitter, Reference

# A batch's gains are shrunk by as many cells, so a smaller one has next to none of its own.
_FEWEST_IN_A_BATCH = 10
_MARKERS_OF_A_LONE_CELL = 100


def with_coarse_cells(
    linear: sparse.csr_matrix, types_below: np.ndarray, labels: np.ndarray, batches: np.ndarray
) -> Reference:
    """Return the reference. A cell whose label has several types below it gets the likeliest of them.

    `types_below` is labels x types.
    """
    n_types, is_given = types_below.shape[1], (types_below.sum(axis=1) == 1)[labels]
    classes = Classes(types_below.argmax(axis=1)[labels], n_types)
    reference = Reference(linear, classes, _merged_batches(batches), np.ones(len(labels)), is_given)
    if not is_given.all():
        profiles = ProfileFitter(reference.subset(is_given), GeneChoice.any_of(linear.shape[1])).profiles
        expressed = profiles.is_expressed
        classifier = Classifier(
            profiles.on_genes(expressed), profiles.n_markers, ProbabilityCalibration(np.ones(n_types), 1.0)
        )
        scores = classifier.log_likelihoods(classifier.match(linear[~is_given][:, expressed]).products)
        classes.codes[~is_given] = np.where(types_below[labels[~is_given]], scores, -np.inf).argmax(axis=1)
    classes = Classes(classes.codes, n_types)
    return Reference(without_lone_cells(linear, classes), classes, reference.batches, reference.weights, is_given)


def _merged_batches(codes: np.ndarray) -> Classes:
    return Classes.of(np.where(np.bincount(codes)[codes] < _FEWEST_IN_A_BATCH, -1, codes))


def without_lone_cells(linear: sparse.csr_matrix, classes: Classes) -> sparse.csr_matrix:
    """Replace the only cell of a type, which its profile would be, by an average cell with that cell's markers high."""
    if not len(lone := np.flatnonzero(classes.sizes[classes.codes] == 1)):
        return linear
    average = linear.T @ (1 / row_totals(linear)) / linear.shape[0]
    common = np.argsort(-average, kind="stable")[: int(np.median(np.diff(linear.indptr)))]
    made_up = np.zeros((len(lone), linear.shape[1]), dtype=linear.dtype)
    made_up[:, common] = average[common]
    for row, cell in zip(made_up, linear[lone], strict=True):
        shares = cell.data / cell.data.sum()
        enrichment = shares * np.log(shares / average[cell.indices])
        markers = np.argsort(-enrichment, kind="stable")[: min(_MARKERS_OF_A_LONE_CELL, cell.nnz // 4 + 1)]
        row[cell.indices[markers]] += shares[markers].mean()
    rows = np.arange(linear.shape[0])
    rows[lone] = linear.shape[0] + np.arange(len(lone))
    return sparse.vstack([linear, sparse.csr_matrix(made_up)], format="csr")[rows]
