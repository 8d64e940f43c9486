"""The sentences that report a survival analysis, in results and in plots alike."""

from collections.abc import Iterable, Mapping

import numpy as np

from ..._messages import counted, number_text, p_text, quoted
from ..differences import LEVEL
from .cox import CoxModel
from .risk_sets import FollowUp

EXPLORATORY = "Exploratory: confirm these groups in a second cohort."
_EVENTS_A_RATIO = 10
# With fewer at risk, one event takes a curve down by a quarter or more, and so decides the median.
_FEWEST_AT_RISK = 5
_UNSURE = "unsure"


def headline(p_value: float, n_groups: int, n_events: int, n_patients: int, *, stratified: bool) -> str:
    """State the log-rank test, or why there is none, and the events counted."""
    if not np.isnan(p_value):
        test = f"{'Stratified log-rank' if stratified else 'Log-rank'} {p_text(p_value)}"
    elif n_groups == 1:
        test = "One group, so no log-rank test"
    else:
        test = "Too few events for a log-rank test" + " within strata" * stratified
    return f"{test}; {_events_in(n_events, n_patients)}"


def cox_headline(model: CoxModel) -> str:
    """State the Cox model's test of the groups, and the events counted."""
    groupby, *covariates = model.terms["variable"].unique()
    test = "no test" if np.isnan(model.p_value) else f"Wald {p_text(model.p_value)}"
    adjustment = f", adjusted for {counted(len(covariates), 'covariate')}" if covariates else ""
    return f"Cox model of {groupby}{adjustment}: {test}; {_events_in(model.n_events, model.n_patients)}"


def validation(model: CoxModel, follow_up: float) -> list[str]:
    """State what the groups add to the covariates, and the median follow-up."""
    _, _, p_value, without, with_groups = model.added_value
    added = f"Likelihood ratio {p_text(p_value)}; concordance {with_groups:.3f}, and {without:.3f} without the groups"
    followed = f"Median follow-up {number_text(follow_up)}"
    return [added] * (not np.isnan(p_value)) + [followed] * (not np.isnan(follow_up))


def cox_cautions(model: CoxModel) -> list[str]:
    """Say what makes a model's ratios less than they seem."""
    terms, tests, cautions = model.terms, model.proportional_hazards, []
    by_variable = model.proportional_hazards_by_variable.iloc[:-1]
    lacking = terms[terms["hazard_ratio"].isna() & ~terms["is_reference"]]
    if len(lacking):
        names = quoted((lacking["variable"] + " " + lacking["level"]).str.strip(), 3)
        cautions.append(f"No hazard ratio for {names}: no events, or nobody to compare with.")
    if model.n_events < _EVENTS_A_RATIO * len(tests):
        counts = f"{counted(model.n_events, 'event')} for {counted(len(tests), 'hazard ratio')}"
        cautions.append(f"Only {counts}. With fewer than {_EVENTS_A_RATIO} for each, they are unreliable.")
    if len(failed := by_variable[by_variable["p_adjusted"] < LEVEL]):
        cautions.append(
            f"Hazards are not proportional for {quoted(failed.index, 3)} (adjusted "
            f"{p_text(failed['p_adjusted'].min())}): such a ratio is an average over the follow-up."
        )
    return cautions


def median_text(median: float, group: FollowUp) -> str:
    """Write a median time, or why there is none to quote."""
    if np.isnan(median):
        return "not reached"
    return _UNSURE if group.n_at_risk(np.array([median]))[0] < _FEWEST_AT_RISK else number_text(median)


def median_cautions(medians: Iterable[float], groups: Mapping[str, FollowUp]) -> list[str]:
    """Name the groups whose medians should not be quoted."""
    unsure = [
        name for name, median in zip(groups, medians, strict=True) if median_text(median, groups[name]) == _UNSURE
    ]
    note = f"Median unsure for {quoted(unsure, 3)}: fewer than {_FEWEST_AT_RISK} patients are then at risk."
    return [note] * bool(unsure)


def _events_in(n_events: int, n_patients: int) -> str:
    return f"{counted(n_events, 'event')} in {counted(n_patients, 'patient')}"
