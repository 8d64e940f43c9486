"""From normalised cells and their classes to W: the rank, the penalties, and a factorisation that stays in bounds."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .._data.classes import Classes
from .._runtime import Threads
from .factorise import RunawayError
from .objective import PenaltyWeights, Terms
from .rank import RankEstimate, estimate_rank
from .settings import MOST_FACTORS, Settings
from .tuning import Problem, Trial, best_trial, tune

_SPARE_FACTORS = 32


@dataclass(frozen=True)
class Factorisation:
    """W, and how it came about."""

    basis: np.ndarray
    penalty_weights: PenaltyWeights
    ran_away: bool
    loss: tuple[Terms, ...]
    trials: list[Trial]
    rank: RankEstimate | None


def fit_factors(
    cells: sparse.csr_matrix,
    linear: sparse.csr_matrix,
    classes: Classes,
    label_weights: np.ndarray,
    settings: Settings,
    rng: np.random.Generator,
    pool: Threads,
) -> Factorisation:
    """Factorise `cells`, and start again with a smaller β for as long as the fit runs away."""
    rank = estimate_rank(linear, pool) if settings.n_factors == "estimate" else None
    n_factors = _count_factors(settings, rank, cells.shape, classes.count)
    trials = tune(cells, classes, n_factors, settings, rng, pool)
    chosen = best_trial(trials) if trials else Trial(settings.grid[0])
    problem, weights = Problem(cells, classes, n_factors, settings, rng), chosen.penalty_weights
    while True:
        penalties = problem.penalties(weights, chosen.multipliers)
        if settings.weights == "trust":
            penalties = replace(penalties, cells=penalties.cells * label_weights)
        try:
            factors = problem.solve(penalties, pool)
            return Factorisation(factors.basis, weights, weights != chosen.penalty_weights, factors.loss, trials, rank)
        except RunawayError:
            if weights.beta == 0:
                raise ValueError(f"The fit overflowed at {weights}. Pass smaller weights.") from None
            weights = weights._replace(beta=weights.beta / 4 if weights.beta > 1e-3 else 0.0)


def _count_factors(settings: Settings, rank: RankEstimate | None, shape: tuple[int, int], n_classes: int) -> int:
    most = min(shape)
    if isinstance(settings.n_factors, int):
        if settings.n_factors > most:
            raise ValueError(
                f"`n_factors={settings.n_factors}` is more than {shape[0]:,} cells and {shape[1]:,} genes can hold. "
                f"Pass at most {most:,}."
            )
        return settings.n_factors
    # Multiples of 8 fill the processor's vectors.
    wanted = rank.rank if rank is not None else 8 * -(-(n_classes + _SPARE_FACTORS) // 8)
    return min(max(min(wanted, most // 4), n_classes), most, MOST_FACTORS)
