"""Confidence and novelty, with a row for each group of cells."""

from __future__ import annotations

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from ..._views.confidence import Spread, confidence_view
from .._figure import INK, MUTED, finish, styled, text_inches
from .._table import label_groups
from .parts import equal_panels


@styled
def confidence(
    query: AnnData,
    groupby: str | None = None,
    *,
    key: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> dict[str, Axes] | None:
    """Plot the confidence and the novelty of each group of projected cells.

    Low confidence means that a cell lies between the reference's types, and high novelty that it is like none of them.
    Each row has the median and the quartiles of all its cells, and dots for up to 200 of them, at evenly spaced ranks
    from the lowest to the highest.

    Parameters
    ----------
    query
        Cells that :func:`~cellmentor_sc.tl.project` has labelled.
    groupby
        The column of `obs` with the groups, such as clusters or donors. By default, each cell's best match. Cells with
        a gap there are left out.
    key
        The `key_added` of the projection, if there are several.
    ax
        Axes, whose place the two panels take.
    show
        Whether to show the figure.

    Returns
    -------
    The axes `"confidence"` and `"novelty"`, unless the figure is shown. Writes `uns["<groupby>_colors"]` (groups) if
    it is missing.
    """
    view = confidence_view(query, groupby, key)
    rows = range(len(view.colors))
    height = max(1.2, len(rows) * (0.24 if len(rows) <= 30 else 0.16))
    drawn = equal_panels(ax, (text_inches(view.colors) + 7, height + 0.8), [["confidence", "novelty"]])
    left, right = drawn.values()
    for panel, spread in ((left, view.confidence), (right, view.novelty)):
        _draw_spread(panel, spread, list(view.colors.values()))

    label_groups(left.yaxis, view.colors, length=6, width=7)
    left.set(xlim=(-0.03, 1.03), xlabel="Confidence", ylabel=view.groupby)
    right.set_xlabel("Novelty")
    right.yaxis.tick_right()
    right.tick_params(axis="y", length=0, labelcolor=MUTED)
    right.set_yticks(rows, list(map(_tally, view.sizes, view.unknown_shares)))
    right.annotate("Cells (Unknown)", (1, 1), (3, 3), "axes fraction", "offset points", fontsize=8, color=MUTED)
    if np.isfinite(view.threshold):
        right.axvline(view.threshold, color=MUTED, linestyle="--", linewidth=0.8)
        right.set_xlabel(f"Novelty (Unknown above {view.threshold:g})")
    return finish(drawn, show)


def _draw_spread(ax: Axes, spread: Spread, colors: list[str]) -> None:
    jitter, rows = np.random.default_rng(0), np.arange(len(colors))
    for row, dots, color in zip(rows, spread.dots, colors, strict=True):
        ax.scatter(dots, row + jitter.uniform(-0.3, 0.3, len(dots)), s=7, color=color, alpha=0.6, linewidths=0)
    low, median, high = spread.quartiles.T
    ax.hlines(rows, low, high, color=INK, linewidth=1.2)
    ax.scatter(median, rows, s=16, color="white", edgecolors=INK, linewidths=0.9, zorder=3)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.spines["left"].set_visible(False)


def _tally(size: int, unknown_share: float) -> str:
    share = "<1%" if unknown_share < 0.01 else f"{unknown_share:.0%}"
    return f"{size:,} ({share})" if unknown_share else f"{size:,}"
