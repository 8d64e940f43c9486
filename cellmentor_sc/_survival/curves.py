"""Kaplan-Meier curves."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

# A product of fractions that is exactly one half can round to just above it.
_HALF = 0.5 + 1e-9


@dataclass(frozen=True)
class Curve:
    """A step function that starts at (0, 1) and holds each value until the next time, with its 95% band."""

    times: np.ndarray
    survival: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    def median(self) -> tuple[float, float, float]:
        """Return when the curve and the two edges of its band first reach one half, or NaN if they never do."""
        return self._half_time(self.survival), self._half_time(self.lower), self._half_time(self.upper)

    def _half_time(self, values: np.ndarray) -> float:
        reached = self.times[values <= _HALF]
        return float(reached[0]) if len(reached) else np.nan


def kaplan_meier(times: np.ndarray, events: np.ndarray) -> Curve:
    """Estimate survival, with the log-log Greenwood band."""
    from lifelines import KaplanMeierFitter

    fit = KaplanMeierFitter().fit(times, events)
    steps = np.column_stack([fit.timeline, fit.survival_function_, fit.confidence_interval_])
    # lifelines starts below 1 where there are events at time 0.
    return Curve(*np.vstack([[0, 1, 1, 1], steps]).T)
