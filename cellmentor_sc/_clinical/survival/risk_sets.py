"""Who is at risk when each event happens: what log-rank tests, Cox models and Harrell's concordance are made of."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..._data.classes import Classes

# Before time 0, so that an event at time 0 counts.
FROM_THE_START = -1.0


@dataclass(frozen=True)
class FollowUp:
    """For each patient: the time, whether it is an event, the time of entry, and the number of the stratum.

    A patient is at risk after the entry, up to and including the time.
    """

    times: np.ndarray
    events: np.ndarray
    entries: np.ndarray
    strata: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> FollowUp:
        return FollowUp(self.times[rows], self.events[rows], self.entries[rows], self.strata[rows])

    def n_at_risk(self, times: np.ndarray) -> np.ndarray:
        return ((self.entries < times[:, None]) & (times[:, None] <= self.times)).sum(axis=1)


class RiskSets:
    """One set for each event time of each stratum, in order. A patient is in those from `first` up to `stop`."""

    def __init__(self, follow_up: FollowUp) -> None:
        self.events = follow_up.events
        clock = np.unique(follow_up.times[self.events])
        offsets = follow_up.strata.astype(np.int64) * (len(clock) + 1)
        entries, exits = (offsets + np.searchsorted(clock, at, "right") for at in (follow_up.entries, follow_up.times))
        moments = np.unique(exits[self.events])
        self.n_sets = len(moments)
        self.first, self.stop = np.searchsorted(moments, entries, "right"), np.searchsorted(moments, exits, "right")
        self.of_events = self.stop[self.events] - 1

    def sum_at_risk(self, values: np.ndarray) -> np.ndarray:
        """Add up the patients' values, or rows of values, in each set."""
        changes = Classes(self.stop, self.n_sets + 1).sums(values) - Classes(self.first, self.n_sets + 1).sums(values)
        # From the end, the small late sets are not what rounding leaves of a large sum.
        return np.cumsum(changes[:0:-1], axis=0)[::-1]

    def sum_of_events(self, values: np.ndarray) -> np.ndarray:
        """Add up the values of the patients who have their event in each set."""
        return Classes(self.of_events, self.n_sets).sums(values[self.events])

    def counts(self, codes: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the patients at risk and the events, each as sets x groups."""
        members = np.eye(n_groups)[codes]
        return self.sum_at_risk(members), self.sum_of_events(members)


def comparable_pairs(sets: RiskSets) -> float:
    """Count the pairs of a patient with an event and another who is then at risk and has none."""
    ones = np.ones(len(sets.events))
    return float(sets.sum_of_events(ones) @ (sets.sum_at_risk(ones) - sets.sum_of_events(ones)))


def misordered_pairs(sets: RiskSets, scores: np.ndarray) -> float:
    """Count those pairs in which the patient with the event has the lower score. Equal scores count as half."""
    # lifelines' concordance takes neither strata nor delayed entry.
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
