"""Cross-fitting: each cell of a reference as a classifier that has not seen it would judge it.

Markers and profiles are fitted to the reference's own noise, so its types lie further apart than those of any query,
and the more so the smaller they are.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from .._data.classes import Classes
from .._runtime import Threads
from .classifier import Classifier, Match, ProbabilityCalibration, nearest_distances, signature_sizes
from .profiles import ProfileFitter, Reference

# A cell for each fold.
FEWEST_TO_HOLD_OUT = 3
NEVER_HELD_OUT = -1

_MOST_BATCH_FOLDS = 10
# Across studies, rare types were called too often with the whole correction.
_CORRECTION = 0.8
_LOG_INVERSE_TEMPERATURES = (-5.0, 1.5)
_MOST_WRONG = 0.7
# Keeps a type whose every label is doubted.
_LEAST_WEIGHT = 1e-3


@dataclass(frozen=True)
class CrossFit:
    """The positions of the cells that were held out; for each fold, its classifier and how its cells matched."""

    cells: np.ndarray
    folds: list[tuple[Classifier, Match]]
    fold_reliability: np.ndarray

    @property
    def reliability(self) -> np.ndarray:
        """That of profiles from all cells, which have less noise than those of any fold."""
        kept_share = 1 - 1 / max(len(self.folds), 2)
        return (1 / (1 + (1 / self.fold_reliability - 1) * kept_share)) ** _CORRECTION

    def scores(self, inverse_temperature: float | None = None) -> np.ndarray:
        """Return the cells' log-likelihoods or, at a temperature, their probabilities."""
        parts = [np.empty((0, len(self.fold_reliability)))]
        for classifier, match in self.folds:
            classifier.calibrate(ProbabilityCalibration(self.fold_reliability**_CORRECTION, inverse_temperature or 1.0))
            is_raw = inverse_temperature is None
            parts.append(classifier.log_likelihoods(match.products) if is_raw else classifier.probabilities(match))
        return np.concatenate(parts)


def cell_folds(reference: Reference) -> np.ndarray:
    """Deal each type's cells over the folds. A type that was only inferred cannot test anything."""
    given, folds = reference.classes.subset(reference.is_given), np.full(len(reference.weights), NEVER_HELD_OUT)
    can_spare = given.sizes[given.codes] >= FEWEST_TO_HOLD_OUT
    folds[reference.is_given] = np.where(can_spare, given.ranks() % FEWEST_TO_HOLD_OUT, NEVER_HELD_OUT)
    return folds


def confusion_across_batches(
    fitter: ProfileFitter, calibration: ProbabilityCalibration, pool: Threads
) -> tuple[np.ndarray, np.ndarray]:
    """Count given against called types with whole batches held out, and mark the types that can be tested so.

    A type that goes with the batch is no candidate for that batch's cells: it would draw them by the batch's look.
    """
    reference = fitter.reference
    classes, batches, n_folds = reference.classes, reference.batches, min(reference.batches.count, _MOST_BATCH_FOLDS)
    folds = Classes(np.argsort(np.argsort(-batches.sizes, kind="stable"))[batches.codes] % n_folds, n_folds)
    given = classes.subset(reference.is_given).table(folds.subset(reference.is_given))
    stays = (given.sum(axis=1, keepdims=True) - given >= FEWEST_TO_HOLD_OUT).T
    stays &= stays.sum(axis=1, keepdims=True) > 1

    def hold_out(fold: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        cells, types = fold
        if not len(tested := cells[reference.is_given[cells] & types[classes.codes[cells]]]):
            return np.zeros((classes.count, classes.count), dtype=np.int64)
        profiles = fitter.without(cells).of_types(types)
        own = replace(calibration, reliability=calibration.reliability[types])
        classifier = Classifier(profiles, profiles.n_markers, own)
        called = classifier.probabilities(classifier.match(reference.linear[tested])).argmax(axis=1)
        return classes.subset(tested).table(Classes(np.flatnonzero(types)[called], classes.count))

    confusion = np.sum(pool.map(hold_out, zip(folds.members(), stays, strict=True)), axis=0)
    # A stray cell or two in other batches test nothing.
    return confusion, stays.all(axis=0)


def cross_fit(fitter: ProfileFitter, folds: np.ndarray, pool: Threads) -> CrossFit:
    """Judge each fold by the markers and the profiles of the others."""
    reference, n_types = fitter.reference, fitter.reference.classes.count
    members = [np.flatnonzero(folds == fold) for fold in np.unique(folds[folds != NEVER_HELD_OUT])]

    def hold_out(cells: np.ndarray) -> tuple[Classifier, Match]:
        profiles = fitter.without(cells)
        classifier = Classifier(profiles, profiles.n_markers, ProbabilityCalibration(np.ones(n_types), 1.0))
        return classifier, classifier.match(reference.linear[cells])

    judged = pool.map(hold_out, members)
    sums, sizes = np.ones((2, n_types))
    if judged and not fitter.is_small.all():
        # Until its own cells say more, what sets a type apart from the nearest is noise. A doubted type gains nothing.
        gram, trust = judged[0][0].fitted_gram, fitter.profiles.sizes / np.maximum(reference.classes.sizes, 1)
        sums -= trust * np.minimum(nearest_distances(gram) / signature_sizes(gram), 1)
    for cells, (classifier, match) in zip(members, judged, strict=True):
        types, weights, gram = reference.classes.codes[cells], reference.weights[cells], classifier.fitted_gram
        centred = match.products[np.arange(len(cells)), types] - match.products.mean(axis=1)
        reached = (centred - gram.mean(axis=1)[types] + gram.mean()) / signature_sizes(gram)[types]
        sums += np.bincount(types, weights * reached, n_types)
        sizes += np.bincount(types, weights, n_types)
    return CrossFit(np.concatenate([np.empty(0, dtype=int), *members]), judged, np.clip(sums / sizes, 0.05, 1))


def fit_temperature(fit: CrossFit, classes: Classes, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """Fit the inverse temperature together with the share of labels that were given at random.

    Return it, and for each cell the chance that its label is not one of those: its label-noise weight.
    """
    chances = np.ones(len(weights))
    if not len(fit.cells):
        return 1.0, chances
    codes, cells = classes.codes[fit.cells], np.arange(len(fit.cells))
    scores = fit.scores()
    scores -= scores.max(axis=1, keepdims=True)
    # Without these, a rare type that is mostly wrong labels would pass for half of a common one.
    # Wrong labels on cells of one type vouch for each other, and stay half trusted. Such cells count next to nothing.
    log_priors = np.log(np.bincount(classes.codes, weights**3, classes.count))
    # A wrong label may be any type alike, or a common one more often.
    chance = (1 / classes.count + classes.sizes[codes] / len(weights)) / 2

    def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
        inverse_temperature, wrong = np.exp(point[0]), point[1]
        probabilities = special.softmax(inverse_temperature * scores + log_priors, axis=1)
        given = probabilities[cells, codes]
        likelihood = (1 - wrong) * given + wrong * chance
        lead = inverse_temperature * (scores[cells, codes] - np.einsum("ic,ic->i", probabilities, scores))
        slopes = [np.mean((1 - wrong) * given * lead / likelihood), np.mean((chance - given) / likelihood)]
        chances[fit.cells] = (1 - wrong) * given / likelihood
        return -float(np.log(likelihood).mean()), -np.array(slopes)

    # The cost is flat wherever the softmax is saturated, so a search must start near its end.
    starts = (np.array([start, 0.05]) for start in np.linspace(*_LOG_INVERSE_TEMPERATURES, 6))
    start = min(starts, key=lambda point: cost(point)[0])
    best = optimize.minimize(cost, start, jac=True, bounds=(_LOG_INVERSE_TEMPERATURES, (1e-3, _MOST_WRONG))).x
    cost(best)
    return float(np.exp(best[0])), np.maximum(chances, _LEAST_WEIGHT)
