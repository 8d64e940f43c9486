"""Kaplan-Meier curves."""

from dataclasses import dataclass, replace

import numpy as np

from .risk_sets import FROM_THE_START, FollowUp

# A product of fractions that is exactly one half can round to either side of it.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Curve:
    """A step function that starts at (0, 1) and holds each value until the next time, with its 95% band.

    There is no band where the curve has fallen to zero.
    """

    times: np.ndarray
    survival: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    def median(self) -> tuple[float, float, float]:
        """Return when the curve and the two edges of its band first reach one half, or NaN if they never do."""
        return self._half_time(self.survival), self._half_time(self.lower), self._half_time(self.upper)

    def at(self, times: np.ndarray) -> np.ndarray:
        """Return the curve and the edges of its band, as 3 x times. Past its end, only a curve at zero is known."""
        steps = np.searchsorted(self.times, times * (1 + _ROUNDING), side="right") - 1
        is_known = (times * (1 - _ROUNDING) <= self.times[-1]) | (self.survival[-1] == 0)
        return np.where(is_known, np.array([self.survival, self.lower, self.upper])[:, steps], np.nan)

    def _half_time(self, values: np.ndarray) -> float:
        """Take the middle of a stretch at one half, as for the median of an even number of values."""
        reached, passed = self.times[values <= 0.5 + _ROUNDING], self.times[values < 0.5 - _ROUNDING]
        return float(np.mean([reached[0], *passed[:1]])) if len(reached) else np.nan


def kaplan_meier(follow_up: FollowUp) -> Curve:
    """Estimate survival, with the log-log Greenwood band, over the longest unbroken follow-up."""
    from lifelines import KaplanMeierFitter

    follow_up = unbroken(follow_up)
    entries = follow_up.entries if (follow_up.entries > FROM_THE_START).any() else None
    with np.errstate(all="ignore"):  # lifelines would change numpy's settings for good.
        fit = KaplanMeierFitter().fit(follow_up.times, follow_up.events, entry=entries)
    steps = np.column_stack([fit.timeline, fit.survival_function_, fit.confidence_interval_])
    steps[steps[:, 1] == 0, 2:] = np.nan
    # lifelines starts below 1 where there are events at time 0.
    return Curve(*np.vstack([[0, 1, 1, 1], steps[fit.timeline >= 0]]).T)


def median_follow_up(follow_up: FollowUp) -> float:
    """Return how long half of the patients would have been followed without events: the reverse Kaplan-Meier median."""
    return kaplan_meier(replace(follow_up, events=~follow_up.events)).median()[0]


def unbroken(follow_up: FollowUp) -> FollowUp:
    """Return the largest run of patients between breaks: times when all have left, but more will enter.

    Nothing is known of survival during a break, so no curve can cross one.
    """
    if follow_up.entries.max() < follow_up.times.min():
        return follow_up
    order = np.argsort(follow_up.entries)
    followed_until = np.maximum.accumulate(follow_up.times[order])
    runs = np.append(0, np.cumsum(followed_until[:-1] <= follow_up.entries[order][1:]))
    largest = np.bincount(runs).argmax()
    run = follow_up[order[runs == largest]]
    # The event of the last patient before a break would take the curve to 0, though others outlive it.
    return run if largest == runs[-1] else replace(run, events=run.events & (run.times < run.times.max()))
