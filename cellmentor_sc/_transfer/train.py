"""The one fit: from a reference in memory to a model."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .._data.classes import Classes
from .._data.csr import take_genes
from .._data.privacy import FEWEST_POOLED
from .._nmf.fit import Factorisation, fit_factors
from .._nmf.nnls import Projector
from .._nmf.normalisation import TOTAL, Normalisation, correct_reference_batches, noise_scales
from .._nmf.settings import Settings
from .._runtime import Threads
from .calibration import CrossFit, cell_folds, confusion_across_batches, cross_fit, fit_temperature
from .classifier import Classifier, ProbabilityCalibration
from .embedding import fit_lda_embedding
from .model import Model
from .profiles import GeneChoice, ProfileFitter, Profiles, Reference

# A smaller batch has next to no gains of its own.
_FEWEST_IN_A_BATCH = 2 * FEWEST_POOLED
_MADE_UP_CELLS = 30
# Above this share of doubted labels, the fit is repeated until that share has settled.
_REFIT_ABOVE_NOISE, _SETTLED_BELOW = 0.05, 0.01
_MOST_REFITS = 3
_CELLS_FOR_THE_EMBEDDING = 3000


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


@dataclass(frozen=True)
class Types:
    """What is learned of the types, the reference with its label-noise weights, and its cells as they were held out."""

    fitter: ProfileFitter
    calibration: ProbabilityCalibration
    held_out: CrossFit
    label_noise: float

    @property
    def profiles(self) -> Profiles:
        return self.fitter.profiles

    def confusion(self, pool: Threads) -> tuple[np.ndarray, np.ndarray]:
        """Count given against called types, out of fold, and mark the types whose whole batches were held out."""
        classes, called = self.fitter.reference.classes, self.held_out.scores(self.calibration.inverse_temperature)
        by_cell = classes.subset(self.held_out.cells).table(Classes(called.argmax(axis=1), classes.count))
        if self.fitter.reference.batches.count == 1:
            return by_cell, np.zeros(classes.count, dtype=bool)
        by_batch, is_spread = confusion_across_batches(self.fitter, self.calibration, pool)
        return np.where(is_spread[:, None], by_batch, by_cell), is_spread

    def cells_for_factors(self, genes: np.ndarray) -> Reference:
        """Return some genes of the cells that W may see. A small type's factor would be its cells."""
        reference = replace(self.fitter.reference, linear=take_genes(self.fitter.reference.linear, genes))
        is_small = self.fitter.is_small[reference.classes.codes]
        return reference.subset(~is_small) if is_small.any() else reference


def fit_types(reference: Reference, genes: GeneChoice, pool: Threads, *, reweigh: bool) -> Types:
    """Fit and calibrate the profiles. If many labels look wrong, do so again with those counting less."""
    folds, previous = cell_folds(reference), 0.0
    for _ in range(1 + _MOST_REFITS):
        fitter = ProfileFitter(reference, genes)
        held_out = cross_fit(fitter, folds, pool)
        inverse_temperature, weights = fit_temperature(held_out, reference.classes, reference.weights)
        noise = 1 - float(weights.mean())
        if not reweigh or noise < _REFIT_ABOVE_NOISE or abs(noise - previous) < _SETTLED_BELOW:
            break
        reference, previous = replace(reference, weights=weights), noise
    return Types(fitter, ProbabilityCalibration(held_out.reliability, inverse_temperature), held_out, noise)


def fit_model(
    profiles: Profiles,
    calibration: ProbabilityCalibration,
    reference: Reference,
    made_up: np.ndarray,
    in_basis: np.ndarray,
    settings: Settings,
    rng: np.random.Generator,
    pool: Threads,
) -> tuple[Model, Factorisation]:
    """Fit W and the embedding to cells on the genes `in_basis`. The types `made_up` get cells from their profiles."""
    reference = with_made_up_cells(reference, profiles.on_genes(in_basis), made_up, rng)
    if not (has_counts := np.diff(reference.linear.indptr) > 0).all():
        reference = reference.subset(has_counts)
    linear, classes = reference.linear, reference.classes
    scales = noise_scales(linear, classes) if settings.scale_genes else np.ones(linear.shape[1])
    normalisation = Normalisation(TOTAL, scales, float(np.sqrt(len(scales) - 1)))
    normalised = normalisation(linear)
    cells = correct_reference_batches(normalised, classes, reference.batches)
    factors = fit_factors(cells, linear, classes, reference.weights, settings, rng, pool)

    project, few = Projector(factors.basis), classes.first(_CELLS_FOR_THE_EMBEDDING)
    usage = project(normalised[few])
    classifier = Classifier(profiles, profiles.n_markers, calibration)
    embedding = fit_lda_embedding(classifier, usage, project.gram, classes.subset(few))
    typical_usage = classes.subset(few).means(usage, reference.weights[few])
    return Model(profiles, calibration, in_basis, normalisation, factors.basis, typical_usage, embedding), factors
