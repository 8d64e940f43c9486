"""A reference that is ready to be factorised at any strengths."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from .._runtime import Threads
from .classes import Classes
from .factorise import Factors, Schedule, factorise
from .init import init_factors, matched_to
from .objective import Penalties
from .penalties import PenaltyMultipliers, PenaltyWeights, per_cell_penalties, published_penalties, reweighted
from .products import tiles
from .settings import Settings
from .updates import basis_penalties, usage_sums


class Problem:
    """Prepared cells, their classes and one start."""

    def __init__(
        self, cells: sparse.csr_matrix, classes: Classes, n_factors: int, settings: Settings, rng: np.random.Generator
    ) -> None:
        self.cells, self.classes, self.tiles = cells, classes, tiles(cells)
        is_per_cell = settings.units == "per_cell"
        self.schedule = Schedule(settings.n_iter, is_per_cell, settings.momentum)
        per_cell = partial(per_cell_penalties, n_genes=cells.shape[1], n_factors=n_factors)
        self._weigh = per_cell if is_per_cell else published_penalties
        start = init_factors(settings.init, cells, classes, n_factors, rng)
        self.start = matched_to(start, cells) if is_per_cell else start

    def penalties(self, penalty_weights: PenaltyWeights, multipliers: PenaltyMultipliers | None) -> Penalties:
        return reweighted(self._weigh(penalty_weights, self.classes), multipliers)

    def solve(self, penalties: Penalties, pool: Threads) -> Factors:
        """Factorise from the start."""
        return factorise(self.tiles, self.start, self.classes, penalties, self.schedule, pool)

    def resume(self, factors: Factors, penalties: Penalties, pool: Threads) -> Factors:
        """Go on for half as long again, with other penalties."""
        schedule = replace(self.schedule, n_iter=(self.schedule.n_iter + 1) // 2)
        return factorise(self.tiles, factors, self.classes, penalties, schedule, pool)

    def penalty_on_basis(self, factors: Factors, penalties: Penalties, pool: Threads) -> np.ndarray:
        """Return what the penalties add to HᵀH when W is solved for."""
        sums = usage_sums(self.tiles, factors.usage, self.classes, penalties, pool)
        cost, gain = basis_penalties(
            factors.basis, sums, self.classes, penalties, unit_length=self.schedule.unit_length
        )
        return cost - np.diag(gain)
