"""Cox's partial likelihood with Efron's ties, and its maximum, in time that grows as the cohort does.

lifelines' fit is not used: its steps overshoot for a small group that does badly, and it visits each stratum in Python.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .risk_sets import RiskSets

_MOST_STEPS = 50
# A gain in the log-likelihood that is lost in rounding.
_NO_GAIN = 1e-9
# How much further a step may spread the log hazards than they are: past the maximum, the likelihood is nearly flat.
_LONGEST_STEP = 10


@dataclass(frozen=True)
class Maximum:
    """Where the search ended. Without a maximum, the coefficients are large, and the likelihood is at its bound."""

    coefficients: np.ndarray
    covariance: np.ndarray
    log_likelihood: float
    converged: bool


class PartialLikelihood:
    """The likelihood of the coefficients of a design, which is patients x terms."""

    def __init__(self, sets: RiskSets, design: np.ndarray) -> None:
        self._sets, self._design = sets, design
        n_tied = np.bincount(sets.of_events)[sets.of_events]
        self._share_gone = pd.Series(sets.of_events).groupby(sets.of_events).cumcount().to_numpy() / n_tied

    @np.errstate(all="ignore")
    def maximum(self) -> Maximum:
        """Climb by Newton-Raphson, and halve any step that does not gain."""
        coefficients = np.zeros(self._design.shape[1])
        value, score, information = self.derivatives(coefficients)
        step = _inverse(information) @ score
        for _ in range(_MOST_STEPS):
            if converged := bool(score @ _inverse(information) @ score < _NO_GAIN):
                break
            step /= max(1, np.ptp(self._design @ step) / (_LONGEST_STEP + np.ptp(self._design @ coefficients)))
            reached = self.derivatives(coefficients + step)
            if reached[0] > value * (1 + _NO_GAIN) and np.isfinite(reached[2]).all():
                coefficients, (value, score, information) = coefficients + step, reached
                step = _inverse(information) @ score
            else:
                step /= 2
        return Maximum(coefficients + converged * step, _inverse(information), value, converged)

    def derivatives(
        self, coefficients: np.ndarray, weights: np.ndarray | float = 1.0
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the log-likelihood, the score and the information. The last two weigh each event by `weights`."""
        sets, design = self._sets, self._design
        log_risks = design @ coefficients
        log_risks -= log_risks.max(initial=0)
        risks = np.exp(log_risks)
        totals = self._efron_sums(risks[:, None])[:, 0]
        means = self._efron_sums(risks[:, None] * design) / totals[:, None]
        hazard = np.append(0, np.cumsum(np.bincount(sets.of_events, weights / totals)))
        exposure = hazard[sets.stop] - hazard[sets.first]
        exposure[sets.events] -= np.bincount(sets.of_events, weights * self._share_gone / totals)[sets.of_events]
        return (
            (log_risks[sets.events] - np.log(totals)).sum(),
            (weights * (design[sets.events] - means).T).sum(axis=1),
            (risks * exposure * design.T) @ design - (weights * means.T) @ means,
        )

    def trend(self, maximum: Maximum, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the score, and its covariance, for a change of each coefficient with the events' `times`.

        This is Grambsch and Therneau's test of proportional hazards, in the exact form that R's `cox.zph` has.
        """
        times = (times - times.mean()) / (times.std() or 1)
        _, score, shared = self.derivatives(maximum.coefficients, times)
        return score, self.derivatives(maximum.coefficients, times**2)[2] - shared @ maximum.covariance @ shared

    def _efron_sums(self, values: np.ndarray) -> np.ndarray:
        """Sum over each event's risk set, from which the patients with tied events go by equal parts."""
        sets = self._sets
        at_risk, tied = sets.sum_at_risk(values)[sets.of_events], sets.sum_of_events(values)[sets.of_events]
        return at_risk - self._share_gone[:, None] * tied


def _inverse(information: np.ndarray) -> np.ndarray:
    """Invert, with a huge variance in any direction of which the patients tell nothing."""
    values, directions = np.linalg.eigh(information)
    return directions / values.clip(_NO_GAIN) @ directions.T
