"""Confidence and novelty, with a row for each group of cells."""

from __future__ import annotations

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .._data import slots
from .._data.access import check_adata, in_memory, obs_column
from .._data.classes import Classes
from .._data.colors import colored_groups
from .._transfer.adata.results import read_projection
from ._figure import INK, MUTED, equal_panels, finish, label_groups, styled, text_inches

_MOST_DOTS = 200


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
    {key, panels, show}

    Returns
    -------
    The axes `"confidence"` and `"novelty"`, unless the figure is shown. Writes `uns["<groupby>_colors"]` (groups) if
    it is missing.
    """
    check_adata(query, "query")
    projection = read_projection(query, key)
    key = projection.key
    scores = [obs_column(query, slot(key), "key").to_numpy(float) for slot in (slots.confidence, slots.novelty)]
    # The confidence is that of the label, which with nested labels may be far coarser than the best match.
    groupby = groupby or (slots.label(key) if projection.label_tree.n_levels > 1 else slots.best_match(key))
    groups, colors = colored_groups(query, groupby)
    members = Classes(groups.codes.astype(int) + 1, len(colors) + 1).members()[1:]

    height = max(1.2, len(colors) * (0.24 if len(colors) <= 30 else 0.16))
    drawn = equal_panels(ax, (text_inches(colors) + 7, height + 0.8), [["confidence", "novelty"]])
    left, right = drawn.values()
    for panel, score in zip((left, right), scores, strict=True):
        _draw_spread(panel, [np.sort(score[cells]) for cells in members], list(colors.values()))
    label_groups(left.yaxis, colors, length=6, width=7)
    left.set(xlim=(-0.03, 1.03), xlabel="Confidence", ylabel=groupby)
    right.set_xlabel("Novelty")
    right.yaxis.tick_right()
    right.tick_params(axis="y", length=0, labelcolor=MUTED)
    right.set_yticks(
        range(len(colors)), [_tally(len(cells), 1 - projection.is_known[cells].mean()) for cells in members]
    )
    right.annotate("Cells (Unknown)", (1, 1), (3, 3), "axes fraction", "offset points", fontsize=8, color=MUTED)
    if np.isfinite(threshold := float(in_memory(query.uns[slots.projection(key)]["params"]["novelty_threshold"]))):
        right.axvline(threshold, color=MUTED, linestyle="--", linewidth=0.8)
        right.set_xlabel(f"Novelty (Unknown above {threshold:g})")
    return finish(drawn, show)


def _draw_spread(ax: Axes, ordered: list[np.ndarray], colors: list[str]) -> None:
    jitter, rows = np.random.default_rng(0), np.arange(len(colors))
    for row, values, color in zip(rows, ordered, colors, strict=True):
        dots = values[np.linspace(0, len(values) - 1, min(len(values), _MOST_DOTS)).round().astype(int)]
        ax.scatter(dots, row + jitter.uniform(-0.3, 0.3, len(dots)), s=7, color=color, alpha=0.6, linewidths=0)
    low, median, high = np.transpose([np.quantile(values, [0.25, 0.5, 0.75]) for values in ordered])
    ax.hlines(rows, low, high, color=INK, linewidth=1.2)
    ax.scatter(median, rows, s=16, color="white", edgecolors=INK, linewidths=0.9, zorder=3)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.spines["left"].set_visible(False)


def _tally(size: int, unknown_share: float) -> str:
    share = "<1%" if unknown_share < 0.01 else f"{unknown_share:.0%}"
    return f"{size:,} ({share})" if unknown_share else f"{size:,}"
