"""Confidence and novelty, with a row for each group of cells."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .._data import slots
from .._data.access import check_adata, in_memory, obs_column
from .._data.groups import cell_groups
from .._transfer.adata.results import read_projection
from ._figure import INK, MUTED, equal_panels, finish, styled, text_inches
from ._table import label_groups

_MOST_DOTS = 200


@dataclass(frozen=True)
class Spread:
    """For each group: the quartiles of a score, and its values at evenly spaced ranks, from lowest to highest."""

    quartiles: np.ndarray
    dots: list[np.ndarray]


@dataclass(frozen=True)
class ConfidenceView:
    """Both scores, the size and the share of Unknown cells of each group, and the novelty that makes a cell Unknown."""

    groupby: str
    colors: dict[str, str]
    confidence: Spread
    novelty: Spread
    sizes: np.ndarray
    unknown_shares: np.ndarray
    threshold: float


def confidence_view(query: AnnData, groupby: str | None, key: str | None) -> ConfidenceView:
    """Summarise each group, in a size that does not grow with its cells."""
    check_adata(query, "query")
    projection = read_projection(query, key)
    key = projection.key
    scores = [obs_column(query, slot(key), "key").to_numpy(float) for slot in (slots.confidence, slots.novelty)]
    # The confidence is that of the label, which with nested labels may be far coarser than the best match.
    groupby = groupby or (slots.label(key) if projection.label_tree.n_levels > 1 else slots.best_match(key))
    groups = cell_groups(query, groupby)
    cells = np.flatnonzero(groups.has_group)
    members = [cells[part] for part in groups.classes.members()]
    confidence, novelty = (_spread([np.sort(score[part]) for part in members]) for score in scores)
    return ConfidenceView(
        groupby,
        groups.colors,
        confidence,
        novelty,
        groups.classes.sizes,
        np.array([1 - projection.is_known[part].mean() for part in members]),
        float(in_memory(query.uns[slots.projection(key)]["params"]["novelty_threshold"])),
    )


def _spread(groups: list[np.ndarray]) -> Spread:
    return Spread(
        np.array([np.quantile(values, [0.25, 0.5, 0.75]) for values in groups]),
        [
            values[np.linspace(0, len(values) - 1, min(len(values), _MOST_DOTS)).round().astype(int)]
            for values in groups
        ],
    )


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
        The column of `obs` with the groups, such as clusters or donors. By default, each cell's best match or, with
        coarse and fine labels, its label, whose confidence is shown. Cells with a missing value there are left out.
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
