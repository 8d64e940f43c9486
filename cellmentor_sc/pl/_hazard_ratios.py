"""A forest plot of a Cox model."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from .._clinical.adata.survival import Reference, adjusted_model
from .._clinical.adata.survival_columns import read_grouped_survival
from .._clinical.survival import wording
from .._clinical.survival.coding import EventValue
from .._data.colors import category_colors
from .._data.obs import Keys
from .._messages import p_text
from ._figure import FAINT, INK, MUTED, axes, finish, styled, text_inches
from ._survival import write_title

_ROW_INCHES = 0.21
_FOREST_INCHES = 2.9
_SPACING = 10
_TITLES = {"label": "", "counts": "Events/patients", "estimate": "Hazard ratio (95% CI)", "p": "p"}
_WIDEST_RATIO = 100
_TICKS = ([0.3, 0.5, 0.7, 1, 1.5, 2, 3], [0.1, 0.2, 0.5, 1, 2, 5, 10, 20], [0.01, 0.1, 1, 10, 100])


@styled
def hazard_ratios(
    adata: AnnData,
    groupby: str,
    *,
    time_key: str | None = None,
    event_key: str | None = None,
    event_value: EventValue | None = None,
    patient_key: str | None = None,
    covariates: Keys = None,
    strata: Keys = None,
    entry_key: str | None = None,
    max_time: float | None = None,
    reference: Reference = None,
    key: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Plot the hazard ratio of each group and covariate with its 95% interval: a forest plot.

    The title has the test of the groups, and says if there are few events or the hazards are not proportional.

    Parameters
    ----------
    adata
        Patients, or cells or samples together with `patient_key`.
    groupby
        The column of `obs` with the groups.
    time_key, event_key, event_value, patient_key, covariates, strata, entry_key, max_time, reference, key
        As in :func:`cellmentor_sc.tl.survival`.
    ax
        Axes to draw in. The columns of text go on both sides of them, so give the figure a constrained layout.
    {show}

    Returns
    -------
    The axes, unless the figure is shown. Writes `uns["<groupby>_colors"]` (groups) if it is missing.
    """
    data = read_grouped_survival(
        adata, groupby, time_key, event_key, event_value, patient_key, strata, entry_key, max_time, key
    )
    model, incomplete = adjusted_model(adata, data, covariates, reference)
    notes = data.notes() + incomplete + wording.cox_cautions(model)
    rows = _rows(model.terms)
    names, counts, estimates, p_values = (
        72 * text_inches([title, *rows[column]]) + _SPACING for column, title in _TITLES.items()
    )
    width = _FOREST_INCHES + (names + counts + estimates + p_values) / 72
    ax = axes(ax, (width, _ROW_INCHES * len(rows) + 0.15 * len(notes) + 1.1))

    colors = category_colors(adata, groupby, "groupby")
    limits = _scale(ax, rows)
    for row in rows[rows["level"].notna()].itertuples():
        _draw_ratio(ax, row, colors[row.level] if row.variable == groupby else INK, limits)
    ax.set(xlabel=f"Hazard ratio\n{data.endpoint}", ylim=(len(rows) - 0.4, -0.6))
    for column, offset in zip(_TITLES, (-names - counts, -counts, _SPACING, _SPACING + estimates), strict=True):
        _write_column(ax, rows, column, offset)
    write_title(ax, wording.cox_headline(model), notes, corner=(-names - counts, 16))
    return finish(ax, show)


def _rows(terms: pd.DataFrame) -> pd.DataFrame:
    """Return a line for each term, under a heading for each variable that has levels."""
    rows = []
    for variable, levels in terms.groupby("variable", sort=False):
        if has_levels := levels["is_reference"].any():
            rows.append({"label": variable, "is_heading": True, "counts": "", "estimate": "", "p": ""})
        rows += [
            term
            | {
                "label": f"   {term['level']}" if has_levels else f"{variable}, {term['level'] or 'per unit'}",
                "is_heading": not has_levels,
                "counts": f"{term['events']:,}/{term['size']:,}",
                "estimate": _estimate(term),
                "p": "" if np.isnan(term["p_value"]) else p_text(term["p_value"]).removeprefix("p ").removeprefix("= "),
            }
            for term in levels.to_dict("records")
        ]
    return pd.DataFrame(rows)


def _estimate(term: dict[str, Any]) -> str:
    if np.isnan(term["hazard_ratio"]):
        return "reference" if term["is_reference"] else "no estimate" if term["events"] else "no events"
    values = term["hazard_ratio"], term["lower"], term["upper"]
    # The ratio for a day of age needs more places than that for a stage.
    places = int(np.clip(1 - np.floor(np.log10(np.clip(2 * (values[2] - values[1]), 1e-9, 1))), 2, 8))
    return "{} ({}–{})".format(*(f"{value:.{places}f}" if 0.01 <= value < 1000 else f"{value:.1e}" for value in values))


def _scale(ax: Axes, rows: pd.DataFrame) -> tuple[float, float]:
    """Set a log axis that holds the intervals, but for the widest, and return its ends."""
    ends = np.clip(np.append(rows[["lower", "upper"]].dropna(), [0.6, 1.7]), 1 / _WIDEST_RATIO, _WIDEST_RATIO)
    low, high = ends.min(), ends.max()
    ticks = [tick for tick in _TICKS[np.searchsorted([8, 400], high / low)] if low / 1.15 <= tick <= high * 1.15]
    ax.set(xscale="log", xlim=(low / 1.15, high * 1.15), yticks=[])
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.spines["left"].set_visible(False)
    ax.axvline(1, color=FAINT, linewidth=1, zorder=0)
    return low, high


def _draw_ratio(ax: Axes, row: Any, color: str, limits: tuple[float, float]) -> None:
    if row.is_reference:
        ax.plot(1, row.Index, marker="s", markersize=5, color=color, markerfacecolor="white")
    if np.isnan(row.hazard_ratio):
        return
    ratio, lower, upper = np.clip([row.hazard_ratio, row.lower, row.upper], *limits)
    ax.plot([lower, upper], [row.Index] * 2, color=color, linewidth=1.3)
    for shown, true, marker in ((lower, row.lower, "<"), (upper, row.upper, ">")):
        if shown != true:
            ax.plot(shown, row.Index, marker=marker, markersize=4, color=color)
    if ratio == row.hazard_ratio:
        ax.plot(ratio, row.Index, marker="s", markersize=5, color=color, label=row.label.strip())


def _write_column(ax: Axes, rows: pd.DataFrame, column: str, offset: float) -> None:
    """Write a column that starts `offset` points before the left edge of the axes, or after the right one."""
    edge, beside = float(offset > 0), ax.get_yaxis_transform()
    ax.annotate(_TITLES[column], (edge, 1), (offset, 3), ax.transAxes, "offset points", fontsize=8, color=MUTED)
    for row, text in rows[column].items():
        weight = "bold" if column == "label" and rows["is_heading"][row] else "normal"
        ax.annotate(text, (edge, row), (offset, 0), beside, "offset points", va="center", fontsize=8, weight=weight)
