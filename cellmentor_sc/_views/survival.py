"""What the survival plot shows, as plain data whose size does not grow with the cohort."""

from dataclasses import dataclass

import numpy as np
from anndata import AnnData
from matplotlib.ticker import MaxNLocator

from .._clinical.adata.survival_columns import GroupedSurvival
from .._clinical.survival import wording
from .._clinical.survival.curves import kaplan_meier, unbroken
from .._clinical.survival.log_rank import log_rank
from .._clinical.survival.risk_sets import FollowUp
from .._data.colors import category_colors

_COHORT_COLOR = "#777777"
_TIME_STEPS = 1000
_CENSOR_MARKS = 200


@dataclass(frozen=True)
class SurvivalCurve:
    """One group. `survival`, `lower` and `upper` each hold from their entry of `times` until the next.

    `median` is NaN if it is not reached, and `median_text` is how to show it. `at_risk` has one count for each of the
    view's `ticks`.
    """

    name: str
    color: str
    size: int
    events: int
    median: float
    median_text: str
    times: np.ndarray
    survival: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    censor_times: np.ndarray
    censor_survival: np.ndarray
    at_risk: np.ndarray


@dataclass(frozen=True)
class SurvivalView:
    """The groups' curves, the whole cohort's (drawn dotted), and the text that must be shown with them."""

    curves: list[SurvivalCurve]
    cohort: SurvivalCurve
    time_label: str
    last_time: float
    ticks: np.ndarray
    p_value: float
    headline: str
    notes: list[str]


def survival_view(adata: AnnData, data: GroupedSurvival) -> SurvivalView:
    """Return the curves and the log-rank test of patients that were read from `adata`, in their groups' colours."""
    colors = category_colors(adata, str(data.groups.name), "groupby")
    last_time = float(data.follow_up.times.max()) or 1.0
    ticks = np.asarray(MaxNLocator(7, steps=[1, 2, 2.5, 5, 10]).tick_values(0, last_time))
    ticks = ticks[ticks <= last_time]
    curves = [_curve(name, colors[name], group, ticks, last_time) for name, group in data.by_group().items()]
    cohort = _curve("Whole cohort", _COHORT_COLOR, data.follow_up, ticks, last_time)
    p_value = log_rank(data.follow_up, data.codes)[1]
    headline = wording.headline(p_value, len(curves), cohort.events, cohort.size, stratified=bool(data.keys["strata"]))
    time_label, notes = f"{data.endpoint} ({data.unit})", data.notes() + data.broken_curves()
    notes += wording.median_cautions((curve.median for curve in curves), data.by_group())
    return SurvivalView(curves, cohort, time_label, last_time, ticks, p_value, headline, notes)


def _curve(name: str, color: str, group: FollowUp, ticks: np.ndarray, last_time: float) -> SurvivalCurve:
    curve = kaplan_meier(group)
    median = curve.median()[0]
    drops = 1 + np.flatnonzero(np.diff(curve.survival))
    drops = drops[_thinned(curve.times[drops], last_time, _TIME_STEPS)]
    steps = np.unique([0, *drops, len(curve.times) - 1])
    drawn = unbroken(group)
    censored = np.unique(drawn.times[~drawn.events])
    censored = censored[_thinned(censored, last_time, _CENSOR_MARKS)]
    return SurvivalCurve(
        name,
        color,
        size=len(group.times),
        events=int(group.events.sum()),
        median=median,
        median_text=wording.median_text(median, group),
        times=curve.times[steps],
        survival=curve.survival[steps],
        lower=np.nan_to_num(curve.lower[steps]),
        upper=np.nan_to_num(curve.upper[steps]),
        censor_times=censored,
        censor_survival=curve.survival[np.searchsorted(curve.times, censored, side="right") - 1],
        at_risk=group.n_at_risk(ticks),
    )


def _thinned(times: np.ndarray, last_time: float, most: int) -> np.ndarray:
    """Choose all of the sorted times or, if they are too many, the last in each of `most` equal spans."""
    if len(times) <= most:
        return np.ones(len(times), dtype=bool)
    return np.diff(np.floor(times / last_time * most), append=np.inf) > 0
