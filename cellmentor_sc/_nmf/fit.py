"""The one fit: from a reference in memory to a model."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._runtime import Threads
from .batches import levelled
from .factorise import Factors, RunawayError
from .folds import fold_bases, held_out_usage
from .model import Model, Reference, train_on_usage
from .objective import Penalties, Terms
from .preparation import Preparation, noise_scales
from .problem import Problem
from .projection import Projected
from .rank import RankEstimate, estimate_rank
from .settings import Settings
from .trust import label_trust
from .tuning import Trial, best_trial, tune
from .weights import Strengths

MOST_FACTORS = 600

_SPARE_FACTORS = 32
_REFIT_ABOVE_DOUBT = 0.05


@dataclass(frozen=True)
class Fit:
    """The model, and how it came about."""

    model: Model
    strengths: Strengths
    ran_away: bool
    loss: tuple[Terms, ...]
    trials: list[Trial]
    rank: RankEstimate | None
    held_out_usage: np.ndarray
    doubted_share: float


def fit_model(
    reference: Reference, allowed: np.ndarray, settings: Settings, rng: np.random.Generator, pool: Threads
) -> Fit:
    """Fit W and the classifier. `allowed` is folds x genes: the genes that were chosen without each fold."""
    linear, classes = reference.linear, reference.classes
    preparation = Preparation.to_unit_rms(
        noise_scales(linear, classes) if settings.scale_genes else np.ones(linear.shape[1])
    )
    prepared = preparation(linear)
    cells = levelled(prepared, classes, reference.batches)
    rank = estimate_rank(linear, pool) if settings.n_factors == "estimate" else None
    n_factors = _count_factors(settings, rank, reference)

    trials = tune(cells, classes, n_factors, settings, rng, pool)
    chosen = best_trial(trials) if trials else Trial(settings.grid[0])
    problem = Problem(cells, classes, n_factors, settings, rng)
    strengths, penalties, factors = _solve_within_bounds(problem, chosen, pool)

    def cross_fit(factors: Factors, penalties: Penalties) -> tuple[np.ndarray, Projected]:
        bases = fold_bases(
            cells, factors.usage, problem.penalty_on_basis(factors, penalties, pool), reference.folds, allowed, pool
        )
        return bases, held_out_usage(prepared, reference.folds, factors.basis, bases, pool)

    bases, usage = cross_fit(factors, penalties)
    trust = label_trust(reference, usage.factors, factors.basis)
    if settings.weights == "trust" and 1 - trust.mean() > _REFIT_ABOVE_DOUBT:
        penalties = replace(penalties, cells=penalties.cells * trust)
        factors = problem.resume(factors, penalties, pool)
        bases, usage = cross_fit(factors, penalties)
        trust = label_trust(reference, usage.factors, factors.basis)

    trusted = replace(reference, trust=trust) if settings.weights != "fixed" else reference
    model = train_on_usage(trusted, usage, preparation, factors.basis, bases, pool)
    return Fit(
        model,
        strengths,
        strengths != chosen.strengths,
        factors.loss,
        trials,
        rank,
        usage.factors,
        1 - float(trust.mean()),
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


def _solve_within_bounds(problem: Problem, chosen: Trial, pool: Threads) -> tuple[Strengths, Penalties, Factors]:
    """Factorise, and start again with a smaller β for as long as the fit runs away."""
    strengths = chosen.strengths
    while True:
        penalties = problem.penalties(strengths, chosen.emphasis)
        try:
            return strengths, penalties, problem.solve(penalties, pool)
        except RunawayError:
            if strengths.beta == 0:
                raise ValueError(f"The fit overflowed at {strengths}. Pass smaller weights.") from None
            strengths = strengths._replace(beta=strengths.beta / 4 if strengths.beta > 1e-3 else 0.0)
