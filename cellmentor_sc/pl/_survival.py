"""Kaplan-Meier curves, with the table of patients at risk."""

from __future__ import annotations

from textwrap import wrap

from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from .._clinical.adata.survival_columns import read_grouped_survival
from .._clinical.survival.coding import EventValue
from .._data.obs import Keys
from .._views.survival import SurvivalCurve, SurvivalView, survival_view
from ._figure import MUTED, axes, finish, label_groups, legend, panels, styled, text_inches

_MOST_BANDS = 5
_CURVES_INCHES = (5.2, 3.3)
_ROW_INCHES = 0.175
_NOTE_LETTERS = 125


@styled
def survival(
    adata: AnnData,
    groupby: str,
    *,
    time_key: str | None = None,
    event_key: str | None = None,
    event_value: EventValue | None = None,
    patient_key: str | None = None,
    strata: Keys = None,
    entry_key: str | None = None,
    max_time: float | None = None,
    key: str | None = None,
    bands: bool | None = None,
    censor_marks: bool = True,
    at_risk: bool = True,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Plot a Kaplan-Meier curve for each group, and the whole cohort dotted grey.

    The title has the log-rank p-value, and the legend each group's events, size and median. The time axis names
    the endpoint and the unit, as far as the names of the columns tell them.

    Parameters
    ----------
    adata
        Patients, or cells or samples together with `patient_key`.
    groupby
        The column of `obs` with the groups.
    time_key, event_key, event_value, patient_key, strata, entry_key, max_time, key
        As in :func:`cellmentor_sc.tl.survival`. `strata` changes the test, and not the curves.
    bands
        Whether to shade 95% confidence bands. By default they are shaded for up to five groups.
    censor_marks
        Whether to mark the times at which patients left follow-up.
    at_risk
        Whether to put the number of patients still followed under the time axis.
    ax
        Axes to draw in. The legend then goes inside them, and the at-risk table takes part of their place.
    {show}

    Returns
    -------
    The axes of the curves, unless the figure is shown. Writes `uns["<groupby>_colors"]` (groups) if it is missing.
    """
    data = read_grouped_survival(
        adata, groupby, time_key, event_key, event_value, patient_key, strata, entry_key, max_time, key
    )
    view, own_figure = survival_view(adata, data), ax is None
    ax, table = _layout(ax, view, at_risk=at_risk)
    shaded = len(view.curves) <= _MOST_BANDS if bands is None else bands
    for curve in view.curves:
        _draw_curve(ax, curve, band=shaded, censor_marks=censor_marks)
    cohort = view.cohort
    ax.step(cohort.times, cohort.survival, where="post", color=cohort.color, linestyle=":", label=cohort.name)

    # The counts at time 0 are centred on it, so they need room to its left.
    margin = 0.02 + 0.007 * len(str(view.cohort.size))
    ax.set(xlim=(-margin * view.last_time, 1.03 * view.last_time), ylim=(-0.02, 1.03), xticks=view.ticks)
    ax.set(xlabel=view.time_label, ylabel="Survival probability")
    write_title(ax, view.headline, view.notes)
    _write_legend(ax, view, groupby, outside=own_figure)
    if table is not None:
        _write_at_risk(table, view, ax)
    return finish(ax, show)


def _layout(ax: Axes | None, view: SurvivalView, *, at_risk: bool) -> tuple[Axes, Axes | None]:
    """Make room for the longest name and for a line of the legend and of the table for each group."""
    names = text_inches(curve.name for curve in [*view.curves, view.cohort])
    rows = _ROW_INCHES * (len(view.curves) + 1)
    width, height = _CURVES_INCHES[0] + names + 1.8, max(_CURVES_INCHES[1], rows + 0.4)
    if not at_risk:
        return axes(ax, (width, height + 0.6)), None
    # In the user's axes, the time axis and its label need room that no layout engine may be there to make.
    spacing = {} if ax is None or ax.figure.get_layout_engine() else {"hspace": 0.45}
    size = (width + names - 0.5, height + rows + 0.8)
    drawn = panels(ax, size, [["curves"], ["table"]], height_ratios=[height, rows], **spacing)
    return drawn["curves"], drawn["table"]


def _draw_curve(ax: Axes, curve: SurvivalCurve, *, band: bool, censor_marks: bool) -> None:
    ax.step(curve.times, curve.survival, where="post", color=curve.color, linewidth=1.5, label=curve.name)
    if band:
        ax.fill_between(curve.times, curve.lower, curve.upper, step="post", color=curve.color, alpha=0.1, linewidth=0)
    if censor_marks:
        ax.scatter(curve.censor_times, curve.censor_survival, s=18, marker="|", color=curve.color, linewidths=0.6)


def write_title(ax: Axes, headline: str, notes: list[str], *, corner: tuple[float, float] = (0, 0)) -> None:
    """Write a title with cautions under it, whose `corner` is some points from the top left of the axes."""
    lines = [line for note in notes for line in wrap(note, _NOTE_LETTERS)]
    title = ax.set_title(headline, pad=corner[1] + 6 + 10 * len(lines), y=1)
    title.set_transform(title.get_transform() + ScaledTranslation(corner[0] / 72, 0, ax.figure.dpi_scale_trans))
    if lines:
        place = (0, 1), (corner[0], corner[1] + 3), ax.transAxes, "offset points"
        ax.annotate("\n".join(lines), *place, va="bottom", fontsize=7.5, color=MUTED, in_layout=False)


def _write_legend(ax: Axes, view: SurvivalView, groupby: str, *, outside: bool) -> None:
    colors = {_summary(curve): curve.color for curve in [*view.curves, view.cohort]}
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if outside else {"loc": "best", "fontsize": 7}
    key = legend(ax, colors, marker="", title=f"{groupby} (events/patients)", alignment="left", **place)
    *groups, cohort = key.get_lines()
    for line in groups:
        line.set(linestyle="-", linewidth=2)
    cohort.set_linestyle(":")


def _summary(curve: SurvivalCurve) -> str:
    return f" {curve.name} ({curve.events:,}/{curve.size:,}), median {curve.median_text}"


def _write_at_risk(table: Axes, view: SurvivalView, curves: Axes) -> None:
    table.sharex(curves)
    for row, curve in enumerate(view.curves):
        for time, count in zip(view.ticks, curve.at_risk, strict=True):
            table.text(time, row, f"{count:,}", ha="center", va="center", fontsize=8, in_layout=False)
    label_groups(table.yaxis, {curve.name: curve.color for curve in view.curves}, length=9, width=2.5)
    table.tick_params(bottom=False, labelbottom=False)
    table.set_ylim(len(view.curves) - 0.4, -0.6)
    table.set_title("Patients at risk", fontsize=8, color=MUTED, pad=2)
    table.set_frame_on(False)
