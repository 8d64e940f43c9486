"""Bringing a cohort of another platform onto the tree's scale, without assuming its mix of subtypes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..suggest import best_cut, smallest_side
from .groups import Groups
from .mixture import Mixture, fit_mix, standardised

FEWEST_TO_CALIBRATE = 30
MARKERS = 80

# Likelihoods are measured in shares of the first cohort's dependence, since what the model misses grows with that.
_PULL = 0.01
_TOO_SMALL_TO_CHANGE = 0.0025
_LEAD, _LEAD_OF_ONE_ROW = 0.015, 0.8
_PAIRS, _WARM_UP_ITERATIONS = 2, 3
_WEAK, _ABSENT = 0.36, 0.1
_SAME_ANSWER, _NEARLY_THE_SAME = 0.8, 0.88


@dataclass(frozen=True)
class MixEstimate:
    """The likeliest shares of the groups, and the reason why they cannot be trusted, if there is one."""

    shares: np.ndarray
    doubt: str | None


def estimate_mix(
    markers: np.ndarray, mixture: Mixture, groups: Groups, leaves_of: Callable[[np.ndarray], np.ndarray]
) -> MixEstimate:
    """Fit the mix from several starts. `leaves_of(shares)` gives the rows' leaves if they are calibrated to a mix.

    The first cohort's mix is kept unless another is clearly likelier.
    """
    values, first = standardised(markers), groups.shares
    unit = max(mixture.dependence(first), 1e-3)
    same = fit_mix(values, mixture, first, first, np.inf)
    starts = _starts(values, mixture, first)
    fits = [same, *(fit_mix(values, mixture, start, first, _PULL * unit) for start in starts)]
    best = max(fits, key=lambda fit: fit.likelihood)
    advantage, sampling = (best.likelihood - same.likelihood) / unit, _LEAD_OF_ONE_ROW / len(values)
    is_weak = best.likelihood < _WEAK * unit and advantage < 2 * (_LEAD + sampling) and not _has_gap(values)
    if is_weak or best.likelihood < _ABSENT * unit:
        return MixEstimate(best.shares, "their genes vary together far less than in the first cohort")

    # The first cohort's mix was likely beforehand, so it needs less of a lead over its rivals than a new one.
    is_new = advantage > _TOO_SMALL_TO_CHANGE
    lead, leaves = unit * ((_LEAD if is_new else _TOO_SMALL_TO_CHANGE) + sampling), leaves_of(best.shares)
    rivals = [fit for fit in fits if fit is same or (fit is not best and best.likelihood - fit.likelihood < lead)]
    agreements = [float(np.mean(leaves_of(fit.shares) == leaves)) for fit in rivals]
    worst = min(agreements[advantage * unit >= lead :], default=1)
    if worst < _SAME_ANSWER:
        doubt = f"two mixes of subtypes fit them about equally, and give {1 - worst:.0%} of them different leaves"
        return MixEstimate(best.shares, doubt)
    return MixEstimate(best.shares if is_new or agreements[0] < _NEARLY_THE_SAME else first, None)


def _starts(values: np.ndarray, mixture: Mixture, first: np.ndarray) -> list[np.ndarray]:
    """Return the first cohort's mix, each group alone, and the likeliest pairs of groups.

    From one group alone a fit seldom finds a second: it takes the gap between them for that of two nearer groups.
    """
    alone = 0.02 * first + 0.98 * np.eye(len(first))
    pairs = [
        fit_mix(values, mixture, (one + other) / 2, first, 0, _WARM_UP_ITERATIONS)
        for one, other in combinations(alone, 2)
    ]
    best = sorted(pairs, key=lambda fit: -fit.likelihood)[:_PAIRS]
    return [first, *(0.1 * first + 0.9 * shares for shares in [*np.eye(len(first)), *(fit.shares for fit in best)])]


def _has_gap(values: np.ndarray) -> bool:
    """Tell whether the rows fall into distinct groups, which no offset could have made of one."""
    axes, sizes, _ = np.linalg.svd(values, full_matrices=False)
    cut = best_cut(axes * sizes, smallest_side(len(values)))
    return cut is not None and cut.is_gap
