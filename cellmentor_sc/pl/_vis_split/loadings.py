"""The panels of the PCA view that explain its axes: the binned heatmaps and the loadings."""

from __future__ import annotations

import textwrap
from collections.abc import Collection

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Circle

from ..._views.heatmap import EXPRESSION
from ..._views.pca import ProjectionView, Strip
from .._figure import FAINT, INK, MUTED
from .parts import expression_scale

_GREYED = "#aaaaaa"
_ARROW = "#3b6ea5"
_RING = 1.12
_RING_LETTERS = 15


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
