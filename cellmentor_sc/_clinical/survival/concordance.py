"""Harrell's concordance, with strata and delayed entry, which lifelines' does not take."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .risk_sets import RiskSets


def comparable_pairs(sets: RiskSets) -> float:
    """Count the pairs of a patient with an event and another who is then at risk and has none."""
    ones = np.ones(len(sets.events))
    return float(sets.sum_of_events(ones) @ (sets.sum_at_risk(ones) - sets.sum_of_events(ones)))


def misordered_pairs(sets: RiskSets, scores: np.ndarray) -> float:
    """Count those pairs in which the patient with the event has the lower score. Equal scores count as half."""
    ranks, n_patients = np.unique(scores, return_inverse=True)[1], len(scores)
    # Back in time, a patient joins the risk sets at `stop` and leaves them at `first`. An event weighs nothing.
    order = np.argsort(-np.concatenate([sets.stop, sets.first, sets.of_events + 0.5]))
    weights = np.repeat([1, -1, 0], [n_patients, n_patients, len(sets.of_events)])[order]
    ranks, net_ordered = np.concatenate([ranks, ranks, ranks[sets.events]])[order], 0
    # Two ranks are told apart by the highest bit in which they differ, so there is no need to visit each pair.
    for bit in range(int(ranks.max(initial=0)).bit_length()):
        is_high = (ranks >> bit) & 1 == 1
        sides = pd.DataFrame({"low": weights * ~is_high, "high": weights * is_high})
        at_risk = sides.groupby(ranks >> (bit + 1), sort=False).cumsum()
        net_ordered += np.where(is_high, at_risk["low"], -at_risk["high"])[weights == 0].sum()
    return (comparable_pairs(sets) - net_ordered) / 2
