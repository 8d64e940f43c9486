"""Cox's partial likelihood with Efron's ties, in time that grows as the cohort does.

lifelines fits the model, and needs two things from here. Its Newton steps are slow and can overshoot, so it is given
a start at the maximum. Its Schoenfeld residuals take quadratic time, and do not allow for delayed entry.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from .risk_sets import RiskSets, sum_by


class PartialLikelihood:
    """The likelihood of the coefficients of a design, which is patients x terms."""

    def __init__(self, sets: RiskSets, design: np.ndarray) -> None:
        self._sets, self._design = sets, design
        self._n_tied = np.bincount(sets.of_events)[sets.of_events]
        self._share_gone = pd.Series(sets.of_events).groupby(sets.of_events).cumcount().to_numpy() / self._n_tied

    def maximum(self) -> np.ndarray:
        """Return the likeliest coefficients, or large ones where the likelihood has no maximum."""
        # In units of a column's range, no step of the search is long enough to overflow.
        ranges = np.ptp(self._design, axis=0)

        def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self._log_likelihood(scaled / ranges)
            return -value, -gradient / ranges

        options = {"ftol": 1e-15, "gtol": 1e-6, "maxiter": 500}
        return minimize(loss, np.zeros(len(ranges)), jac=True, method="L-BFGS-B", options=options).x / ranges

    def schoenfeld_residuals(self, coefficients: np.ndarray) -> np.ndarray:
        """Return, for each event, how its patient's terms differ from those expected among the patients at risk."""
        sets, risks = self._sets, np.exp(self._design @ coefficients)[:, None]
        means = self._efron_sums(risks * self._design) / self._efron_sums(risks)
        expected = sum_by(sets.of_events, means / self._n_tied[:, None], sets.n_sets)[sets.of_events]
        return self._design[sets.events] - expected

    def _log_likelihood(self, coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        sets, log_risks = self._sets, self._design @ coefficients
        log_risks -= log_risks.max()
        risks = np.exp(log_risks)
        totals = self._efron_sums(risks[:, None])[:, 0]
        hazard = np.append(0, np.cumsum(np.bincount(sets.of_events, 1 / totals)))
        exposure = hazard[sets.stop] - hazard[sets.first]
        exposure[sets.events] -= np.bincount(sets.of_events, self._share_gone / totals)[sets.of_events]
        return (log_risks[sets.events] - np.log(totals)).sum(), (sets.events - risks * exposure) @ self._design

    def _efron_sums(self, values: np.ndarray) -> np.ndarray:
        """Sum over each event's risk set, from which the patients with tied events go by equal parts."""
        sets = self._sets
        at_risk, tied = sets.sum_at_risk(values)[sets.of_events], sets.sum_of_events(values)[sets.of_events]
        return at_risk - self._share_gone[:, None] * tied
