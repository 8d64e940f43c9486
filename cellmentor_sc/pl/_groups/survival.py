"""Kaplan-Meier curves, with the table of patients at risk."""

from __future__ import annotations

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from ..._survival.coding import EventValue
from ..._views.survival import SurvivalCurve, SurvivalView, survival_view
from .._figure import MUTED, axes, finish, legend, panels, styled

_MOST_BANDS = 5
_CURVES_INCHES = (5.2, 3.3)
_ROW_INCHES = 0.175
_LETTER_INCHES = 0.065


@styled
def survival(
    adata: AnnData,
    groupby: str,
    *,
    time_key: str | None = None,
    event_key: str | None = None,
    event_value: EventValue | None = None,
    patient_key: str | None = None,
    key: str | None = None,
    bands: bool | None = None,
    censor_marks: bool = True,
    at_risk: bool = True,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Plot a Kaplan-Meier curve for each group, and the whole cohort dotted grey.

    The title has the log-rank p-value, and the legend each group's events, size and median.

    Parameters
    ----------
    adata
        Patients, or cells or samples together with `patient_key`.
    groupby
        The column of `obs` with the groups.
    time_key, event_key, event_value, patient_key, key
        As in :func:`cellmentor_sc.tl.survival`. They default to the tree's.
    bands
        Whether to shade 95% confidence bands. By default they are shaded for up to five groups.
    censor_marks
        Whether to mark the times at which patients left follow-up.
    at_risk
        Whether to put the number of patients still followed under the time axis.
    ax
        Axes to draw in. The at-risk table takes part of their place.
    show
        Whether to show the figure.

    Returns
    -------
    The axes of the curves, unless the figure is shown. Writes `uns["<groupby>_colors"]` (groups) if it is missing.
    """
    view = survival_view(
        adata,
        groupby,
        time_key=time_key,
        event_key=event_key,
        event_value=event_value,
        patient_key=patient_key,
        key=key,
    )
    ax, table = _layout(ax, view, at_risk=at_risk)
    shaded = len(view.curves) <= _MOST_BANDS if bands is None else bands
    for curve in view.curves:
        _draw_curve(ax, curve, band=shaded, censor_marks=censor_marks)
    cohort = view.cohort
    ax.step(cohort.times, cohort.survival, where="post", color=cohort.color, linestyle=":", label=cohort.name)

    ax.set(xlim=(-0.04 * view.last_time, 1.03 * view.last_time), ylim=(-0.02, 1.03), xticks=view.ticks)
    ax.set(xlabel=view.time_label, ylabel="Survival probability")
    _write_title(ax, view)
    _write_legend(ax, view, groupby)
    if table is not None:
        _write_at_risk(table, view, ax)
    return finish(ax, show)


def _layout(ax: Axes | None, view: SurvivalView, *, at_risk: bool) -> tuple[Axes, Axes | None]:
    """Make room for the longest name and for a line of the legend and of the table for each group."""
    names = _LETTER_INCHES * max(len(curve.name) for curve in [*view.curves, view.cohort])
    rows = _ROW_INCHES * (len(view.curves) + 1)
    width, height = _CURVES_INCHES[0] + names + 1.8, max(_CURVES_INCHES[1], rows + 0.4)
    if not at_risk:
        return axes(ax, (width, height + 0.6)), None
    # In the user's axes, the time axis and its label need a gap that no layout engine may be there to make.
    gap = {} if ax is None or ax.figure.get_layout_engine() else {"hspace": 0.45}
    size = (width + names - 0.5, height + rows + 0.8)
    drawn = panels(ax, size, [["curves"], ["table"]], height_ratios=[height, rows], **gap)
    return drawn["curves"], drawn["table"]


def _draw_curve(ax: Axes, curve: SurvivalCurve, *, band: bool, censor_marks: bool) -> None:
    ax.step(curve.times, curve.survival, where="post", color=curve.color, linewidth=1.5, label=curve.name)
    if band:
        ax.fill_between(curve.times, curve.lower, curve.upper, step="post", color=curve.color, alpha=0.1, linewidth=0)
    if censor_marks:
        ax.scatter(curve.censor_times, curve.censor_survival, s=18, marker="|", color=curve.color, linewidths=0.6)


def _write_title(ax: Axes, view: SurvivalView) -> None:
    ax.set_title(view.headline, pad=6 + 10 * len(view.notes))
    if view.notes:
        place = {"xy": (0, 1), "xycoords": "axes fraction", "xytext": (0, 3), "textcoords": "offset points"}
        ax.annotate("\n".join(view.notes), va="bottom", fontsize=7.5, color=MUTED, **place)


def _write_legend(ax: Axes, view: SurvivalView, groupby: str) -> None:
    colors = {_summary(curve): curve.color for curve in [*view.curves, view.cohort]}
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "alignment": "left"}
    key = legend(ax, colors, marker="", title=f"{groupby} (events/patients)", **place)
    *groups, cohort = key.get_lines()
    for line in groups:
        line.set(linestyle="-", linewidth=2)
    cohort.set_linestyle(":")


def _summary(curve: SurvivalCurve) -> str:
    median = "not reached" if np.isnan(curve.median) else f"{curve.median:,.{0 if curve.median >= 100 else 1}f}"
    return f" {curve.name} ({curve.events:,}/{curve.size:,}), median {median}"


def _write_at_risk(table: Axes, view: SurvivalView, curves: Axes) -> None:
    table.sharex(curves)
    for row, curve in enumerate(view.curves):
        for time, count in zip(view.ticks, curve.at_risk, strict=True):
            table.text(time, row, f"{count:,}", ha="center", va="center", fontsize=8, in_layout=False)
    rows = range(len(view.curves))
    table.set_yticks(rows, [curve.name for curve in view.curves])
    table.tick_params(bottom=False, labelbottom=False)
    table.tick_params(axis="y", length=9, width=2.5)
    for tick, curve in zip(table.yaxis.get_major_ticks(), view.curves, strict=True):
        tick.tick1line.set_markeredgecolor(curve.color)
    table.set_ylim(len(rows) - 0.4, -0.6)
    table.set_title("Patients at risk", fontsize=8, color=MUTED, pad=2)
    table.set_frame_on(False)
