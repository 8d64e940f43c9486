"""Log-rank tests, with NaN for those that do not exist.

lifelines' test takes neither strata nor delayed entry, and builds its tables anew for each pair of groups.
"""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from ..._data.classes import Classes
from ..differences import adjusted
from .risk_sets import FollowUp, RiskSets

_NO_VARIANCE = 1e-10


def log_rank(follow_up: FollowUp, codes: np.ndarray) -> tuple[float, float]:
    """Return the chi-squared statistic and the p-value for equal survival in all groups."""
    at_risk, events = RiskSets(follow_up).counts(codes, codes.max() + 1)
    n_at_risk, n_events = at_risk.sum(axis=1, keepdims=True), events.sum(axis=1, keepdims=True)
    shares = at_risk / n_at_risk
    excess = (events - n_events * shares).sum(axis=0)
    weighted = shares * n_events * _tie_correction(n_at_risk, n_events)
    variances, directions = np.linalg.eigh(np.diag(weighted.sum(axis=0)) - weighted.T @ shares)
    # A group that is never at risk beside another is no degree of freedom.
    free = variances > _NO_VARIANCE * max(n_events.sum(), 1)
    if not free.any():
        return np.nan, np.nan
    statistic = ((excess @ directions[:, free]) ** 2 / variances[free]).sum()
    return float(statistic), float(chdtrc(free.sum(), statistic))


def pairwise_log_rank(follow_up: FollowUp, codes: np.ndarray) -> pd.DataFrame:
    """Test each pair of groups, and adjust the p-values that exist by Benjamini and Hochberg's method."""
    n_groups = codes.max() + 1
    at_risk, events = RiskSets(follow_up).counts(codes, n_groups)
    # Both sums of a pair's test split into a part for each group's own events, so each event is visited once.
    sets, groups = np.nonzero(events)
    own_at_risk, own_events = at_risk[sets, groups, None], events[sets, groups, None]
    pair_at_risk = own_at_risk + at_risk[sets]
    excess = own_events * at_risk[sets] / pair_at_risk
    variance = excess * own_at_risk / pair_at_risk * _tie_correction(pair_at_risk, own_events + events[sets])
    excess, variance = map(Classes(groups, n_groups).sums, (excess, variance))

    a, b = np.triu_indices(n_groups, 1)
    excess, variance = (excess - excess.T)[a, b], (variance + variance.T)[a, b]
    statistic = excess**2 / np.where(variance > 0, variance, np.nan)
    p_values = chdtrc(1, statistic)
    return pd.DataFrame(
        {"group_a": a, "group_b": b, "statistic": statistic, "p_value": p_values, "p_adjusted": adjusted(p_values)}
    )


def _tie_correction(n_at_risk: np.ndarray, n_events: np.ndarray) -> np.ndarray:
    return (n_at_risk - n_events) / np.maximum(n_at_risk - 1, 1)
