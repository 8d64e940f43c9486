"""Labelled cells as a fit takes them: each with one type, and made-up ones where real ones could be given away."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from .._data.classes import Classes
from .._data.pooling import FEWEST_POOLED
from .classifier import Classifier, ProbabilityCalibration
from .profiles import GeneChoice, ProfileFitter, Profiles, Reference

# A smaller batch has next to no gains of its own.
_FEWEST_IN_A_BATCH = 2 * FEWEST_POOLED
_MADE_UP_CELLS = 30


def with_coarse_cells(
    linear: sparse.csr_matrix, types_below: np.ndarray, labels: np.ndarray, batches: np.ndarray
) -> Reference:
    """Return the reference. A cell whose label has several types below it gets the likeliest of them.

    `types_below` is labels x types.
    """
    n_types, is_given = types_below.shape[1], (types_below.sum(axis=1) == 1)[labels]
    codes = types_below.argmax(axis=1)[labels]
    reference = Reference(linear, Classes(codes, n_types), merged_batches(batches), np.ones(len(labels)), is_given)
    if not is_given.all():
        profiles = ProfileFitter(reference.subset(is_given), GeneChoice.any_of(linear.shape[1])).profiles
        scores = log_likelihoods(profiles, ProbabilityCalibration(np.ones(n_types), 1.0), linear[~is_given])
        codes[~is_given] = np.where(types_below[labels[~is_given]], scores, -np.inf).argmax(axis=1)
    return replace(reference, classes=Classes(codes, n_types))


def merged_batches(codes: np.ndarray) -> Classes:
    """Make one batch of all that are very small."""
    return Classes.of(np.where(np.bincount(codes)[codes] < _FEWEST_IN_A_BATCH, -1, codes))


def log_likelihoods(profiles: Profiles, calibration: ProbabilityCalibration, linear: sparse.csr_matrix) -> np.ndarray:
    """Return cells x types, for cells on the genes of `profiles`."""
    classifier = Classifier(profiles.on_genes(profiles.is_expressed), profiles.n_markers, calibration)
    return classifier.log_likelihoods(classifier.match(linear[:, profiles.is_expressed]).products)


def unbridged_types(classes: Classes, batches: Classes, first: int | None = None) -> np.ndarray:
    """Mark the types that no chain of batches with types in common ties to the `first`, or that with the most types.

    What sets such a type apart cannot be told from what sets its batch apart.
    """
    table = classes.table(batches)
    is_tied = table[:, np.count_nonzero(table, axis=0).argmax() if first is None else first] > 0
    while (further := ~is_tied & table[:, is_tied @ table >= FEWEST_POOLED].any(axis=1)).any():
        is_tied |= further
    return ~is_tied


def with_made_up_cells(
    reference: Reference, profiles: Profiles, types: np.ndarray, rng: np.random.Generator
) -> Reference:
    """Add cells that are drawn from the profiles of some types, as a batch of their own if there are batches."""
    if not types.any():
        return reference
    parts = [reference.linear]
    for mean, variance, shown in zip(*(table[types] for table in profiles.tables[:3]), strict=True):
        level = mean / np.maximum(shown, 1e-30)
        spread = np.sqrt(np.clip((variance + mean**2) / np.maximum(shown, 1e-30) - level**2, 0, level**2 / 4))
        logs = np.clip(level + spread * rng.standard_normal((_MADE_UP_CELLS, len(mean))), level / 4, 20)
        parts.append(sparse.csr_matrix(np.expm1(logs) * (rng.random(logs.shape) < shown), dtype=np.float32))
    added, classes, batches = np.flatnonzero(types).repeat(_MADE_UP_CELLS), reference.classes, reference.batches
    return Reference(
        sparse.vstack(parts, format="csr"),
        Classes(np.append(classes.codes, added), classes.count),
        Classes.of(np.append(batches.codes, np.full(len(added), -1 if batches.count > 1 else 0))),
        np.append(reference.weights, np.ones(len(added))),
        np.append(reference.is_given, np.zeros(len(added), dtype=bool)),
    )
