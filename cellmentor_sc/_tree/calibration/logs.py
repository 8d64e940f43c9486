"""Finding the log that some rows, or the first cohort, were given in."""

from __future__ import annotations

from itertools import product

import numpy as np
from scipy import sparse

from ..rows import Rows
from ..scaling import LogChange
from .cohort import FirstCohort
from .misfit import FEWEST_TO_COMPARE

BASES = {2.0: "log2", np.e: "log", 10.0: "log10"}
_PSEUDOCOUNTS = (0.5, 0.25, 0.1, 0.01, 0.001)
_VALUES_TO_TRY = 2**18
_ROUNDING = 0.1
_ALL_GENES = 0.9


def other_log(
    logs: sparse.csr_matrix, measured: np.ndarray, cohort: FirstCohort, batch: int, known: tuple[bool, bool]
) -> LogChange | None:
    """Find the change of log that brings the rows nearest to the first cohort.

    `known` marks the sides, the rows' and the cohort's, that are log1p because it was taken here.
    """
    if all(known) or (not any(known) and logs.shape[0] < FEWEST_TO_COMPARE):
        return None
    some, scaling = logs[:: logs.nnz // _VALUES_TO_TRY + 1], cohort.scaling.of_batch(batch)
    floors = cohort.groups.knots.min(axis=1) * scaling.spread + scaling.centre
    # Z-scores and ratios, in which every gene goes below zero, are no log of a level.
    if np.mean(floors < 0) > _ALL_GENES:
        return None
    lowest = np.nanmin(some.data, initial=0), floors.min()
    sides = [[(np.e, 1.0)] if is_known else _possible(low) for is_known, low in zip(known, lowest, strict=True)]

    def distance(change: LogChange) -> float:
        rows = change.scaled(some, measured, scaling)
        centre = Rows.of_one_batch(sparse.csr_matrix((1, logs.shape[1])), rows.means(rows.everyone))
        # In the unit of the rows' own logs, or the base that shrinks them most would be favoured.
        return float(cohort.ppca.distances(centre, measured)[0] / np.divide(*np.log(change.bases)) ** 2)

    best = min((LogChange(*np.transpose(pair)) for pair in product(*sides)), key=distance, default=None)
    return best if best and (np.ptp(best.bases) or np.ptp(best.pseudocounts)) else None


def _possible(lowest: float) -> list[tuple[float, float]]:
    """No log lies below that of its pseudocount, and only a pseudocount under 1 gives a reason to suspect one."""
    if lowest > -_ROUNDING:
        return [(base, 1.0) for base in BASES]
    return [(base, count) for base, count in product(BASES, _PSEUDOCOUNTS) if count <= base ** (lowest + _ROUNDING)]
