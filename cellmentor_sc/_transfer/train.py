"""The one fit: from a reference in memory to a model."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._data.classes import Classes
from .._data.csr import take_genes
from .._nmf.fit import Factorisation, fit_factors
from .._nmf.nnls import Projector
from .._nmf.normalisation import Normalisation, correct_reference_batches, noise_scales
from .._nmf.settings import Settings
from .._runtime import Threads
from .calibration import CrossFit, cell_folds, confusion_across_batches, cross_fit, fit_temperature
from .classifier import Classifier, ProbabilityCalibration
from .embedding import fit_lda_embedding
from .model import Model
from .profiles import GeneChoice, ProfileFitter, Profiles, Reference
from .reference import with_made_up_cells

# Above this share of doubted labels, the fit is repeated until that share has settled.
_REFIT_ABOVE_NOISE, _SETTLED_BELOW = 0.05, 0.01
_MOST_REFITS = 3
_CELLS_FOR_THE_EMBEDDING = 3000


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
    normalisation = Normalisation.to_unit_rms(scales)
    normalised = normalisation(linear)
    cells = correct_reference_batches(normalised, classes, reference.batches)
    factors = fit_factors(cells, linear, classes, reference.weights, settings, rng, pool)

    project, few = Projector(factors.basis), classes.first(_CELLS_FOR_THE_EMBEDDING)
    usage = project(normalised[few])
    classifier = Classifier(profiles, profiles.n_markers, calibration)
    embedding = fit_lda_embedding(classifier, usage, project.gram, classes.subset(few))
    typical_usage = classes.subset(few).means(usage, reference.weights[few])
    return Model(profiles, calibration, in_basis, normalisation, factors.basis, typical_usage, embedding), factors
