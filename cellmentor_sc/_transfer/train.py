"""The one fit: from a reference in memory to a model."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._nmf.factorise import Factors, RunawayError
from .._nmf.normalisation import Normalisation, correct_reference_batches, noise_scales
from .._nmf.objective import Penalties, Terms
from .._nmf.penalties import PenaltyWeights
from .._nmf.problem import Problem
from .._nmf.rank import RankEstimate, estimate_rank
from .._nmf.settings import MOST_FACTORS, Settings
from .._nmf.tuning import Trial, best_trial, tune
from .._runtime import Threads
from .calibration import fit_inverse_temperature
from .cross_fitting import fold_bases, held_out_usage
from .lda import class_scores, fit_discriminant
from .model import Model, Reference, train_on_usage
from .projection import Projected

_SPARE_FACTORS = 32
_REFIT_ABOVE_NOISE = 0.05
_MOST_STEPS = 10
_SETTLED_BELOW = 0.002
# Keeps a class whose every cell is doubted.
_LEAST_WEIGHT = 1e-3


@dataclass(frozen=True)
class Fit:
    """The model, and how it came about."""

    model: Model
    penalty_weights: PenaltyWeights
    ran_away: bool
    loss: tuple[Terms, ...]
    trials: list[Trial]
    rank: RankEstimate | None
    held_out_usage: np.ndarray
    label_noise: float


def fit_model(
    reference: Reference, allowed: np.ndarray, settings: Settings, rng: np.random.Generator, pool: Threads
) -> Fit:
    """Fit W and the classifier. `allowed` is folds x genes: the genes that were chosen without each fold."""
    linear, classes = reference.linear, reference.classes
    normalisation = Normalisation.to_unit_rms(
        noise_scales(linear, classes) if settings.scale_genes else np.ones(linear.shape[1])
    )
    normalised = normalisation(linear)
    cells = correct_reference_batches(normalised, classes, reference.batches)
    rank = estimate_rank(linear, pool) if settings.n_factors == "estimate" else None
    n_factors = _count_factors(settings, rank, reference)

    trials = tune(cells, classes, n_factors, settings, rng, pool)
    chosen = best_trial(trials) if trials else Trial(settings.grid[0])
    problem = Problem(cells, classes, n_factors, settings, rng)
    penalty_weights, penalties, factors = _solve_within_bounds(problem, chosen, pool)

    def cross_fit(factors: Factors, penalties: Penalties) -> tuple[np.ndarray, Projected]:
        bases = fold_bases(
            cells, factors.usage, problem.penalty_on_basis(factors, penalties, pool), reference.folds, allowed, pool
        )
        return bases, held_out_usage(normalised, reference.folds, factors.basis, bases, pool)

    bases, usage = cross_fit(factors, penalties)
    label_weights = label_noise_weights(reference, usage.factors, factors.basis)
    if settings.weights == "trust" and 1 - label_weights.mean() > _REFIT_ABOVE_NOISE:
        penalties = replace(penalties, cells=penalties.cells * label_weights)
        factors = problem.resume(factors, penalties, pool)
        bases, usage = cross_fit(factors, penalties)
        label_weights = label_noise_weights(reference, usage.factors, factors.basis)

    weighted = replace(reference, label_weights=label_weights) if settings.weights != "fixed" else reference
    model = train_on_usage(weighted, usage, normalisation, factors.basis, bases, pool)
    return Fit(
        model,
        penalty_weights,
        penalty_weights != chosen.penalty_weights,
        factors.loss,
        trials,
        rank,
        usage.factors,
        1 - float(label_weights.mean()),
    )


def _count_factors(settings: Settings, rank: RankEstimate | None, reference: Reference) -> int:
    n_classes, most = reference.classes.count, min(reference.linear.shape)
    if isinstance(settings.n_factors, int):
        if settings.n_factors > most:
            raise ValueError(
                f"`n_factors={settings.n_factors}` is more than {reference.linear.shape[0]:,} cells and "
                f"{reference.linear.shape[1]:,} genes can hold. Pass at most {most:,}."
            )
        return settings.n_factors
    # Multiples of 8 fill the processor's vectors.
    wanted = rank.rank if rank is not None else 8 * -(-(n_classes + _SPARE_FACTORS) // 8)
    return min(max(min(wanted, most // 4), n_classes), most, MOST_FACTORS)


def _solve_within_bounds(problem: Problem, chosen: Trial, pool: Threads) -> tuple[PenaltyWeights, Penalties, Factors]:
    """Factorise, and start again with a smaller β for as long as the fit runs away."""
    penalty_weights = chosen.penalty_weights
    while True:
        penalties = problem.penalties(penalty_weights, chosen.multipliers)
        try:
            return penalty_weights, penalties, problem.solve(penalties, pool)
        except RunawayError:
            if penalty_weights.beta == 0:
                raise ValueError(f"The fit overflowed at {penalty_weights}. Pass smaller weights.") from None
            penalty_weights = penalty_weights._replace(
                beta=penalty_weights.beta / 4 if penalty_weights.beta > 1e-3 else 0.0
            )


def label_noise_weights(reference: Reference, usage: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Judge each label by out-of-fold usage. Doubted cells blur the classes less at each step."""
    classes, label_weights, lengths = reference.classes, reference.label_weights, np.linalg.norm(basis, axis=0)
    for _ in range(_MOST_STEPS):
        found = fit_discriminant(usage, lengths, classes, reference.batches, label_weights)
        # Without these, a rare class that is mostly wrong labels would pass for half of a common one.
        log_priors = np.log(np.bincount(classes.codes, label_weights, classes.count))
        _, chances = fit_inverse_temperature(class_scores(usage, found.means, found.axes), classes.codes, log_priors)
        previous, label_weights = label_weights, np.maximum(chances, _LEAST_WEIGHT)
        if np.abs(label_weights - previous).mean() < _SETTLED_BELOW:
            break
    return label_weights
