"""A reference that is ready to be factorised at any strengths."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy import sparse

from .._data.classes import Classes
from .._runtime import Threads
from .factorise import Factors, Schedule, factorise
from .init import init_factors, matched_to
from .objective import Penalties
from .penalties import PenaltyMultipliers, PenaltyWeights, per_cell_penalties, published_penalties, reweighted
from .products import tiles
from .settings import Settings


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
        """Factorise from the start."""
        return factorise(self.tiles, self.start, self.classes, penalties, self.schedule, pool)
