"""Factorising a reference at any α, β, γ and δ, and choosing those on a validation split."""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import normalized_mutual_info_score, pairwise_distances_argmin

from .._data.classes import Classes
from .._runtime import Threads, progress
from .factorise import Factors, RunawayError, Schedule, factorise
from .init import init_factors, matched_to
from .nnls import Projector
from .objective import (
    Penalties,
    PenaltyMultipliers,
    PenaltyWeights,
    difficulty_multipliers,
    per_cell_penalties,
    published_penalties,
    reweighted,
)
from .products import tiles
from .settings import Settings

_HOLD_OUT_EVERY = 4
_ADAPTIVE_ROUNDS = 2


class Problem:
    """Prepared cells, their classes and one start."""

    def __init__(
        self, cells: sparse.csr_matrix, classes: Classes, n_factors: int, settings: Settings, rng: np.random.Generator
    ) -> None:
        self.cells, self.classes, self.tiles = cells, classes, tiles(cells, n_factors)
        is_per_cell = settings.units == "per_cell"
        self.schedule = Schedule(settings.n_iter, is_per_cell, settings.momentum)
        per_cell = partial(per_cell_penalties, n_genes=cells.shape[1], n_factors=n_factors)
        self._weigh = per_cell if is_per_cell else published_penalties
        start = init_factors(settings.init, cells, classes, n_factors, rng)
        self.start = matched_to(start, cells) if is_per_cell else start

    def penalties(self, penalty_weights: PenaltyWeights, multipliers: PenaltyMultipliers | None) -> Penalties:
        return reweighted(self._weigh(penalty_weights, self.classes), multipliers)

    def solve(self, penalties: Penalties, pool: Threads) -> Factors:
        return factorise(self.tiles, self.start, self.classes, penalties, self.schedule, pool)


@dataclass(frozen=True)
class Trial:
    """One fit on the training cells. A fit that ran away has the score -1 and no usage."""

    penalty_weights: PenaltyWeights
    multipliers: PenaltyMultipliers | None = None
    adaptive_round: int = 0
    nmi: float = -1.0
    usage: np.ndarray | None = None


def tune(
    cells: sparse.csr_matrix,
    classes: Classes,
    n_factors: int,
    settings: Settings,
    rng: np.random.Generator,
    pool: Threads,
) -> list[Trial]:
    """Try each point of the grid, and then adapt the weights of the best. With nothing to choose, try nothing."""
    held = classes.ranks() % _HOLD_OUT_EVERY == _HOLD_OUT_EVERY - 1
    n_rounds = _ADAPTIVE_ROUNDS if settings.weights == "difficulty" else 0
    if len(settings.grid) + n_rounds == 1 or not held.any():
        return []
    problem = Problem(cells[~held], classes.subset(~held), min(n_factors, int((~held).sum())), settings, rng)
    seed = int(rng.integers(2**31))

    def attempt(
        penalty_weights: PenaltyWeights, multipliers: PenaltyMultipliers | None = None, adaptive_round: int = 0
    ) -> Trial:
        on_training = None if multipliers is None else PenaltyMultipliers(multipliers.cells[~held], multipliers.pairs)
        try:
            basis = problem.solve(problem.penalties(penalty_weights, on_training), pool).basis
        except RunawayError:
            return Trial(penalty_weights)
        usage = Projector(basis)(cells) * np.linalg.norm(basis, axis=0)
        score = _clustering_score(usage[held], classes.codes[held], seed)
        return Trial(penalty_weights, multipliers, adaptive_round, score, usage)

    trials = [attempt(penalty_weights) for penalty_weights in progress(settings.grid, "Tuning")]
    last = best_trial(trials)
    for adaptive_round in range(1, n_rounds + 1):
        if last.usage is not None:
            multipliers = difficulty_multipliers(last.usage, classes, _confusion(last.usage, classes, held))
            trials.append(last := attempt(last.penalty_weights, multipliers, adaptive_round))
    return trials


def best_trial(trials: list[Trial]) -> Trial:
    return max(trials, key=lambda trial: trial.nmi)


def _clustering_score(usage: np.ndarray, codes: np.ndarray, seed: int) -> float:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        clusters = KMeans(len(np.unique(codes)), n_init=5, random_state=seed).fit_predict(usage)
    return float(normalized_mutual_info_score(codes, clusters))


def _confusion(usage: np.ndarray, classes: Classes, held: np.ndarray) -> np.ndarray:
    nearest = pairwise_distances_argmin(usage[held], classes.subset(~held).means(usage[~held]))
    return classes.subset(held).table(Classes(nearest, classes.count))
