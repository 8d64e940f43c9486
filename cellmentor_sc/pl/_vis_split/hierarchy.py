"""The hierarchical overview."""

from __future__ import annotations

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from ..._tree.adata.application import tree_to_show
from ..._views.hierarchy import Bar, HierarchyView, Ribbon, hierarchy_view
from .._figure import INK, axes, finish, styled
from .parts import label_leaves

_WIDTH_INCHES = 7
_LEVEL_INCHES = 0.8
_BAR = 0.09
_INNER_COLOR = "#4d4d4d"


@styled
def split_hierarchy(
    adata: AnnData, *, key: str | None = None, ax: Axes | None = None, show: bool | None = None
) -> Axes | None:
    """Plot the tree as a top-down Sankey diagram, with widths by size.

    Each split lists its important features, by the side on which they are higher.

    Parameters
    ----------
    {shown_tree, tree_key, ax, show}

    Returns
    -------
    The axes, unless the figure is shown. The colours are those in `uns["vis_split_colors"]`.
    """
    view = hierarchy_view(tree_to_show(adata, key))
    ax = axes(ax, (_WIDTH_INCHES, 1 + _LEVEL_INCHES * view.depth))
    ax.set(xlim=(0, 1), ylim=(view.depth + 2 * _BAR, 0))
    ax.set_axis_off()
    for ribbon in view.ribbons:
        _draw_ribbon(ax, ribbon)
    for bar in view.bars:
        height = 2 * _BAR if bar.color else _BAR
        ax.add_patch(Rectangle((bar.left, bar.level), bar.width, height, facecolor=bar.color or _INNER_COLOR))
        if bar.color is None:
            _describe_split(ax, bar)
    _name_leaves(ax, view)
    return finish(ax, show)


def _draw_ribbon(ax: Axes, ribbon: Ribbon) -> None:
    levels = np.linspace(0, len(ribbon.lefts) - 1, 30 * (len(ribbon.lefts) - 1))
    eased = np.floor(levels) + (1 - np.cos(np.pi * np.clip((levels % 1 - _BAR) / (1 - _BAR), 0, 1))) / 2
    left = np.interp(eased, np.arange(len(ribbon.lefts)), ribbon.lefts)
    ax.fill_betweenx(levels, left, left + ribbon.width, color=ribbon.color, alpha=0.45, linewidth=0)


def _describe_split(ax: Axes, bar: Bar) -> None:
    # A box near an edge grows inwards.
    centre = bar.left + bar.width / 2
    side = "left" if centre < 0.3 else "right" if centre > 0.7 else "center"
    x = {"left": bar.left + 0.01, "center": centre, "right": bar.left + bar.width - 0.01}[side]
    box = {"boxstyle": "round,pad=0.35", "facecolor": "white", "edgecolor": "none", "alpha": 0.88}
    text = "\n".join([f"{bar.name} (n = {bar.size:,})", *bar.features])
    ax.text(x, bar.level + 2.3 * _BAR, text, ha=side, va="top", ma="left", fontsize=7.5, color=INK, bbox=box)


def _name_leaves(ax: Axes, view: HierarchyView) -> None:
    leaves = [bar for bar in view.bars if bar.color]
    labels = [f"{bar.name}\nn = {bar.size:,}" for bar in leaves]
    label_leaves(ax, labels, np.array([bar.left + bar.width / 2 for bar in leaves]), 0, above=False)
