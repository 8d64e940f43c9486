"""Whether another platform's rows are of the first cohort's kind, and whether their mix of subtypes can be told."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import rel_entr

from .mixture import Mixture, fit_shares

# Likelihoods are measured in shares of the first cohort's dependence, since what the model misses grows with that.
# Along a continuum the data say little, and this pull keeps the shares there as they were.
_PULL = 0.01
# What the best mix of a random sample gains on the first cohort's mix: by the model's faults, and by chance in one row.
_HEAD_START, _HEAD_START_OF_ONE_ROW = 0.003, 0.5
# A mix this near to the best one is as likely, and must give this share of the rows the same leaves.
_LEAD, _SAME_ANSWER = 0.013, 0.8
# An estimate errs in the log of a leaf's size by up to this, and by more where the model fits less. So small a change
# is not made, but by half in up to so many rows, which stray as far from their population by chance.
_OWN_ERROR, _ROWS_THAT_STRAY = 0.25, 100
# On other platforms, cohorts of the same cancer reach 0.93 or more, and those of another 0.88 or less. A single
# subtype may reach only the second figure, which is enough where a clinical column vouches for it.
_RESEMBLANCE, _RESEMBLANCE_OF_A_PART = 0.9, 0.7


def estimate_mix(
    values: np.ndarray, mixture: Mixture, first: np.ndarray, leaves_of: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, float | None]:
    """Return the likeliest shares of the groups and, if a rival mix disagrees, the share of rows that it moves.

    The fits start from the `first` cohort's mix, each group, and each pair of groups: from one group alone a fit
    seldom finds a second. One more is held to the first mix, and wins unless another is clearly likelier.
    """
    unit, pairs = max(mixture.dependence(first), 1e-3), combinations_with_replacement(np.eye(len(first)), 2)
    starts = np.array([first, first, *(0.1 * first + 0.45 * (one + other) for one, other in pairs)])
    pulls = np.append(np.inf, np.full(len(starts) - 1, _PULL * unit))
    shares, likelihood = fit_shares(values, mixture, starts, first, pulls)
    scores = likelihood / unit - _PULL * rel_entr(shares, first).sum(axis=1)
    scores[0] = likelihood[0] / unit + _HEAD_START + _HEAD_START_OF_ONE_ROW / len(values)
    best, rivals = shares[scores.argmax()], shares[1:][scores[1:] > scores.max() - _LEAD]
    leaves = leaves_of(best)
    change = _log_fold_change(leaves, leaves_of(first)) * likelihood[0] / unit if scores.argmax() == 0 else np.inf
    trust = 0.5 if len(values) <= _ROWS_THAT_STRAY else 0
    if change * (1 - trust) < _OWN_ERROR:
        best = first + trust * (best - first)
    worst = min((np.mean(leaves_of(rival) == leaves) for rival in np.unique(rivals.round(2), axis=0)), default=1)
    return best, float(1 - worst) if worst < _SAME_ANSWER else None


def _log_fold_change(leaves: np.ndarray, others: np.ndarray) -> float:
    sizes = [np.bincount(each, minlength=max(leaves.max(), others.max()) + 1) + 1 for each in (leaves, others)]
    return float(np.abs(np.log(sizes[0] / sizes[1])).max())


def resembles(values: np.ndarray, mixture: Mixture, shares: np.ndarray, *, is_vouched_for: bool) -> bool:
    """Tell whether the genes are correlated as they are in that mix. Noise weakens all alike, and so has no say."""
    pairs, covariance = np.triu_indices(values.shape[1], 1), mixture.covariance(shares)
    spreads = np.sqrt(np.diag(covariance))
    found, expected = (values.T @ values / len(values))[pairs], (covariance / np.outer(spreads, spreads))[pairs]
    chance = np.sum((1 - found**2) ** 2) / len(values)
    # The cosine of the two, without what chance adds to the length of the first.
    lengths = np.sqrt(max(found @ found - chance, chance / 2) * (expected @ expected))
    return bool(found @ expected > (_RESEMBLANCE_OF_A_PART if is_vouched_for else _RESEMBLANCE) * lengths)
