"""The PCA view: the points, a binned heatmap along each axis, and the loadings."""

from __future__ import annotations

import textwrap
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Circle
from numpy.typing import ArrayLike

from ..._arguments import whole_number
from ..._data.access import obs_column
from ..._data.colors import palette
from ..._tree.adata.application import AppliedTree, tree_to_show
from ..._tree.adata.genes import known_names
from ..._tree.adata.open import OpenTree
from ..._tree.divider import as_line, on_the_left
from ..._tree.tree import ROOT
from ..._views.heatmap import EXPRESSION
from ..._views.overlay import Overlay, classes_overlay, leaves_overlay
from ..._views.pca import STRIP_FEATURES, ProjectionView, Strip, feature_mean, projection_view
from .._figure import FAINT, INK, LETTER_INCHES, MUTED, finish, legend, panels, styled
from .parts import expression_bar, expression_scale

_MOST_IN_LEGEND = 24
_MANY_POINTS = 5000
_GREYED = "#aaaaaa"
_ARROW = "#3b6ea5"
_RING = 1.12
_RING_LETTERS = 15


@styled
def split_pca(
    adata: AnnData,
    node: str = ROOT,
    *,
    components: tuple[int, int] | None = None,
    features: Sequence[str] | None = None,
    color: str | Sequence[str] | None = None,
    line: ArrayLike | None = None,
    n_features: int = STRIP_FEATURES,
    key: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Plot a node's PCA, with a heatmap along each axis and the loadings.

    An inner node is shown as it was split, with its line, so a second cohort is drawn on the first one's plane.
    A leaf, and other components, get a PCA of these rows. Each heatmap has the features with the largest loadings
    on its PC, sorted by loading, and their means in bins of that PC. Empty bins are outlined.

    Parameters
    ----------
    {shown_tree}
    node
        The name of a leaf or of an inner node.
    components
        The PCs on the x and the y axis, counted from 1. By default those of the node's split, or else 1 and 2.
    features
        The features of the PCA. By default those of the node's split, or else all.
    color
        A column of `obs`, or one or more features, whose mean colours the points. A gene that the tree does not use
        gives its z-score. By default, the leaves.
    line
        A line to try out, as for :func:`~cellmentor_sc.tl.split_node`. The legend counts the rows on its sides.
    n_features
        The number of features in each heatmap.
    {tree_key, panels, show}

    Returns
    -------
    The axes of the points, unless the figure is shown. Writes `uns["<color>_colors"]` (categories) if it is missing.
    """
    whole_number("n_features", n_features)
    opened = tree_to_show(adata, key)
    view = projection_view(opened, opened.tree.node(node), components, features, n_features)
    divider = view.line if line is None else as_line(line)
    paint = _paint(opened, view, color, None if line is None else divider)
    chosen = [] if color is None or _is_column(adata, color) else np.atleast_1d(color).tolist()

    layout = [["points", "y", "key"], ["x", "loadings", "scale"]]
    drawn = panels(ax, _figure_size(view, paint), layout, width_ratios=[1.35, 1, 0.04], height_ratios=[1.2, 1])
    points = drawn["points"]
    if isinstance(paint, np.ndarray) and chosen:
        _draw_means(points, view.points, paint, chosen)
    else:
        _draw_points(points, drawn["key"], view.points, paint, color if isinstance(color, str) else None)
    if divider is not None:
        points.axline(tuple(divider[0]), tuple(divider[1]), color=INK, linewidth=1.2, linestyle="--")
    points.set(xlim=(view.x.low, view.x.high), ylim=(view.y.low, view.y.high), xlabel=view.x.title, ylabel=view.y.title)
    on = f", PCA of {view.n_features:,} features" if view.n_features < len(opened.space.features) else ""
    if isinstance(opened, AppliedTree):
        on += ", PCA of these rows" if view.line is None else ", on the first cohort's plane"
    points.set_title(f"{node} (n = {len(view.members):,}){on}")

    marked = [name for name in chosen if name in opened.feature_index]
    draw_strip(drawn["x"], view.x, marked, upright=False)
    draw_strip(drawn["y"], view.y, marked, upright=True)
    draw_loadings(drawn["loadings"], view, marked)
    drawn["key"].set_axis_off()
    drawn["scale"].set_axis_off()
    expression_bar(drawn["scale"], cax=drawn["scale"].inset_axes((0, 0.25, 1, 0.5)))
    return finish(points, show)


def _figure_size(view: ProjectionView, paint: Overlay | np.ndarray) -> tuple[float, float]:
    """Grow the figure for long names, which would otherwise take their room from the panels."""

    def extra(names: list[str]) -> float:
        return LETTER_INCHES * np.clip(max(map(len, names)) - 7, 0, 50)

    key = extra(paint.names) if isinstance(paint, Overlay) else 0
    return 10.4 + extra(view.x.features) + key, 8.4 + extra(view.y.features)


def _is_column(adata: AnnData, color: str | Sequence[str]) -> bool:
    return isinstance(color, str) and color in list(adata.obs.columns)


def _paint(
    opened: OpenTree, view: ProjectionView, color: str | Sequence[str] | None, trial: np.ndarray | None
) -> Overlay | np.ndarray:
    """Return the points' classes, or a number for each."""
    if color is None and trial is not None:
        return Overlay(["left", "right"], palette(2), (~on_the_left(view.points, trial)).astype(int))
    if color is None:
        return leaves_overlay(opened, view.members)
    if not _is_column(opened.adata, color):
        if isinstance(color, str) and color not in known_names(opened):
            raise KeyError(f"`color={color!r}` is neither a column of `obs` nor a gene or feature.")
        return feature_mean(opened, view.members, color)
    column = obs_column(opened.adata, str(color), "color")
    if pd.api.types.is_numeric_dtype(column) and column.nunique() > _MOST_IN_LEGEND // 2:
        return column.to_numpy(dtype=float, na_value=np.nan)[view.members]
    return classes_overlay(opened.adata, str(color), view.members)


def _draw_points(ax: Axes, key: Axes, points: np.ndarray, paint: Overlay | np.ndarray, title: str | None) -> None:
    """Draw points by class or by a column's numbers, and say in the axes `key` what the colours mean."""
    if not isinstance(paint, Overlay):
        dots = _scatter(ax, points, paint)
        key.figure.colorbar(dots, cax=key.inset_axes((0, 0.25, 1, 0.5)), label=title).outline.set_visible(False)
        return
    _scatter(ax, points, to_rgba_array(paint.colors)[paint.codes], alpha=0.85)
    if len(paint.names) <= _MOST_IN_LEGEND:
        labels = [f"{name} ({size:,})" for name, size in zip(paint.names, paint.sizes, strict=True)]
        colors = dict(zip(labels, paint.colors, strict=True))
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (-0.6, 1), "borderaxespad": 0}
        legend(key, colors, title=title, alignment="left", labelspacing=0.35, **place)


def _draw_means(ax: Axes, points: np.ndarray, means: np.ndarray, chosen: list[str]) -> None:
    # Yellow points need an outline on white.
    outline = {"edgecolors": "#00000055", "linewidths": 0.25} if len(points) <= _MANY_POINTS else {}
    _scatter(ax, points, means, cmap=EXPRESSION, norm=expression_scale(), **outline)
    names = ", ".join(chosen) if len(chosen) <= 3 else f"{len(chosen)} features"
    ax.set_title(names if len(chosen) == 1 else f"mean of {names}", loc="right", fontsize=8, color=MUTED)


def _scatter(ax: Axes, points: np.ndarray, colors: np.ndarray, **style: Any) -> PathCollection:
    # Shuffled, so that no class hides another because it comes later in the file.
    order = np.random.default_rng(0).permutation(len(points))
    sized = {"s": np.clip(14000 / len(points), 0.6, 22), "linewidths": 0, "rasterized": len(points) > _MANY_POINTS}
    return ax.scatter(points[order, 0], points[order, 1], c=colors[order], **sized | style)


def draw_strip(ax: Axes, strip: Strip, chosen: Collection[str], *, upright: bool) -> None:
    """Draw the heatmap of one PC, whose bins line up with the x axis of the points or, if `upright`, the y axis."""
    n_features, n_bins = strip.means.shape
    bins, slots = np.linspace(strip.low, strip.high, n_bins + 1), np.arange(n_features + 1)
    x, y, means = (slots, bins, strip.means.T) if upright else (bins, slots, strip.means)
    ax.pcolormesh(x, y, means, cmap=EXPRESSION, norm=expression_scale(), edgecolors="white", linewidth=0.3)
    ax.pcolor(x, y, np.ma.masked_where(~np.isnan(means), np.zeros_like(means)), fc="none", ec=FAINT, linewidth=0.4)

    named, binned = (ax.xaxis, ax.yaxis) if upright else (ax.yaxis, ax.xaxis)
    loadings = (f"{loading:+.2f}".replace("-", "−") for loading in strip.loadings)
    labels = [f"{name}  {loading}" for name, loading in zip(strip.features, loadings, strict=True)]
    named.set_ticks(slots[:-1] + 0.5, labels, fontsize=7, rotation=90 if upright else 0)
    for text, name in zip(named.get_ticklabels(), strip.features, strict=True):
        text.set_color(_ink(name, chosen))
    binned.set_ticks([])
    if upright:
        ax.xaxis.tick_top()
    else:
        ax.invert_yaxis()
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def draw_loadings(ax: Axes, view: ProjectionView, chosen: Collection[str]) -> None:
    """Draw each feature as a vector, and name the longest on a ring."""
    names, tips, angles = view.loadings.features, view.loadings.tips, view.loadings.label_angles
    colors = [_ARROW if not chosen or name in chosen else FAINT for name in names]
    ax.add_patch(Circle((0, 0), 1, fill=False, edgecolor=FAINT, linewidth=0.7))
    ax.add_collection(LineCollection([[(0, 0), tip] for tip in tips[: len(angles)]], colors=colors, linewidths=0.8))
    sizes = np.where(np.arange(len(tips)) < len(angles), 9, 3)
    ax.scatter(tips[:, 0], tips[:, 1], c=colors, s=sizes, linewidths=0, zorder=3)

    anchors = _RING * np.column_stack([np.cos(angles), np.sin(angles)])
    leaders = np.stack([tips[: len(angles)], anchors], axis=1)
    ax.add_collection(LineCollection(list(leaders), colors=_GREYED, linewidths=0.4, linestyles=":", zorder=0))
    labels = [_shortened(name) for name in names[: len(angles)]]
    for name, label, (x, y), angle in zip(names, labels, anchors, np.degrees(angles), strict=False):
        turn, side = (angle, "left") if x >= 0 else (angle + 180, "right")
        ink = _ink(name, chosen)
        ax.text(x, y, label, rotation=turn, rotation_mode="anchor", ha=side, va="center", size=6.5, color=ink)

    reach = _RING + 0.075 * max(map(len, labels))
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    ax.set_axis_off()
    caption = f"Loadings: PC{view.x.component} →, PC{view.y.component} ↑"
    ax.text(0.5, 0, caption, transform=ax.transAxes, ha="center", va="top", size=8, color=MUTED)


def _shortened(name: str) -> str:
    """Cut a long name, such as a factor's, to its first words, or else to its two ends."""
    if len(name) <= _RING_LETTERS:
        return name
    words = textwrap.shorten(name, _RING_LETTERS, placeholder="…", break_on_hyphens=False, break_long_words=False)
    return words if words != "…" else f"{name[: _RING_LETTERS // 2]}…{name[-(_RING_LETTERS // 2) :]}"


def _ink(name: str, chosen: Collection[str]) -> str:
    return INK if not chosen or name in chosen else _GREYED
