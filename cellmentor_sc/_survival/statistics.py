"""Log-rank tests and Cox hazard ratios, with NaN for those that do not exist, and the sentences that report them."""

from __future__ import annotations

import warnings
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from .._messages import counted
from .._runtime import progress

# With lifelines' own first step, Newton's method overshoots where a small group has a large ratio.
_FIRST_STEP = 0.1
_EXPLORATORY = "Exploratory: confirm these groups in a second cohort."


def log_rank(times: np.ndarray, events: np.ndarray, codes: np.ndarray) -> tuple[float, float]:
    """Return the chi-squared statistic and the p-value for equal survival in all groups."""
    from lifelines.statistics import multivariate_logrank_test

    # Rows that leave before the first event say nothing, and a group of only such rows is no degree of freedom.
    first_event = times[events].min(initial=np.inf)
    times, events, codes = (values[times >= first_event] for values in (times, events, codes))
    if len(np.unique(codes)) < 2 or (events & (times == first_event)).all():
        return np.nan, np.nan
    test = multivariate_logrank_test(_event_ranks(times, events), codes, events)
    return float(test.test_statistic), float(test.p_value)


def pairwise_log_rank(times: np.ndarray, events: np.ndarray, codes: np.ndarray) -> pd.DataFrame:
    """Test each pair of groups, and adjust the p-values that exist by Benjamini and Hochberg's method."""
    from scipy.stats import false_discovery_control

    pairs = list(combinations(range(codes.max() + 1), 2))
    tests = np.full((len(pairs), 3), np.nan)
    for test, (first, second) in zip(tests, progress(pairs, "Comparing pairs"), strict=True):
        rows = (codes == first) | (codes == second)
        test[:2] = log_rank(times[rows], events[rows], codes[rows])
    exists = ~np.isnan(tests[:, 1])
    tests[exists, 2] = false_discovery_control(tests[exists, 1])
    return pd.DataFrame(pairs, columns=["group_a", "group_b"], dtype=int).join(
        pd.DataFrame(tests, columns=["statistic", "p_value", "p_adjusted"])
    )


def hazard_ratios(times: np.ndarray, events: np.ndarray, codes: np.ndarray, reference: int) -> pd.DataFrame:
    """Return each other group's hazard over that of `reference`, with its 95% interval and Wald p-value."""
    from lifelines import CoxPHFitter
    from lifelines.exceptions import ConvergenceWarning

    others = [code for code in range(codes.max() + 1) if code != reference]
    ratios = pd.DataFrame(np.nan, index=others, columns=["hazard_ratio", "lower", "upper", "p_value"])
    comparable = _comparable_with(reference, times, events, codes)
    if not (fitted := [code for code in others if comparable[code]]):
        return ratios
    design = pd.DataFrame({str(code): codes == code for code in fitted}, dtype=float)
    design = design.assign(time=_event_ranks(times, events), event=events)[comparable[codes]]
    with warnings.catch_warnings():
        # lifelines guesses from each column that its ratio may be infinite; these are known to be finite.
        warnings.filterwarnings("ignore", "Column", ConvergenceWarning)
        summary = CoxPHFitter().fit(design, "time", "event", fit_options={"step_size": _FIRST_STEP}).summary
    ratios.loc[fitted] = summary[["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%", "p"]].to_numpy()
    return ratios


def _comparable_with(reference: int, times: np.ndarray, events: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Tell which groups have a finite, non-zero hazard ratio to `reference`.

    An event in one group while another is at risk bounds their ratio on one side. It takes a chain of such bounds
    in each direction, so these are the groups in the reference's strongly connected component.
    """
    first_event = pd.Series(np.where(events, times, np.inf)).groupby(codes).min().to_numpy()
    last_time = pd.Series(times).groupby(codes).max().to_numpy()
    components = connected_components(first_event[:, None] <= last_time, connection="strong")[1]
    return components == components[reference]


def _event_ranks(times: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Count the event times up to each time. Every risk set stays the same, and lifelines has fewer times to visit."""
    return np.searchsorted(np.unique(times[events]), times, side="right")


def headline(p_value: float, n_groups: int, n_events: int, n_patients: int) -> str:
    """State the test, or why there is none, and the events counted."""
    if np.isnan(p_value):
        test = "One group, so no log-rank test" if n_groups == 1 else "Too few events for a log-rank test"
    else:
        test = "Log-rank p < 1e-16" if p_value < 1e-16 else f"Log-rank p = {p_value:.2g}"
    return f"{test}; {counted(n_events, 'event')} in {counted(n_patients, 'patient')}"


def notes(n_left_out: int, *, exploratory: bool) -> list[str]:
    """Return the cautions that apply."""
    return ([left_out(n_left_out)] if n_left_out else []) + ([_EXPLORATORY] if exploratory else [])


def left_out(n_rows: int) -> str:
    """Say how many rows were not used, and why."""
    return f"{counted(n_rows, 'row')} left out: no valid time, status, group or patient."
