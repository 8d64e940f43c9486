"""The heatmap overview."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from ..._arguments import whole_number
from ..._data.obs import key_list
from ..._tree.adata.application import tree_to_show
from ..._views.heatmap import EXPRESSION, EXPRESSION_LIMIT, N_FEATURES, HeatmapView, heatmap_view
from .._figure import INK, MUTED, axes, finish, styled
from .parts import expression_bar, expression_scale, label_leaves
from .tracks import MOST_TRACKS, draw_keys, draw_tracks, key_lines, read_track

_WIDTH_INCHES = 8
_FEATURE_INCHES = 0.115
_TRACK_LINES = 1.3
_KEY_INCHES = 0.16
_MOST_LABELS = 150
_MOST_COLUMNS = 600


@styled
def split_heatmap(
    adata: AnnData,
    *,
    features: Sequence[str] | None = None,
    n_features: int = N_FEATURES,
    groupby: str | None = None,
    tracks: str | Sequence[str] | None = None,
    limit: float = EXPRESSION_LIMIT,
    key: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Plot scaled expression, with a band of columns for each leaf and a band of rows for each split.

    A split's band has its important features: first those that are higher on its first side, then the others.
    Beyond 600 patients or cells, a column is the mean of a few neighbours in one leaf. A tiny leaf is widened.

    Parameters
    ----------
    {shown_tree}
    features
        The features to show. By default, the most important to each split, and then those that vary most.
    n_features
        How many to show, if `features` is not given. More than 150 are drawn without names.
    groupby
        A column of `obs` to band the columns by, in place of the leaves.
    tracks
        Up to 20 columns of `obs`, such as stage or age, to draw as strips above the heatmap.
    limit
        The scaled value at which the colours end, above and below zero.
    {tree_key, ax, show}

    Returns
    -------
    The axes, unless the figure is shown. The leaves' colours are those in `uns["vis_split_colors"]`.
    Writes `uns["<column>_colors"]` (categories) for `groupby`, if it is missing.
    """
    whole_number("n_features", n_features)
    if not isinstance(limit, Real) or not 0 < limit < np.inf:
        raise ValueError(f"`limit={limit!r}` must be a number above zero.")
    if len(keys := key_list(tracks, "tracks")) > MOST_TRACKS:
        raise ValueError(f"`tracks` names {len(keys)} columns, and at most {MOST_TRACKS} can be drawn. Name fewer.")
    view = heatmap_view(tree_to_show(adata, key), features, n_features, groupby)
    taken, (n_rows, n_shown) = {band.color for band in view.leaves}, view.values.shape
    strips = [read_track(adata, name, view.order, at, taken) for at, name in enumerate(keys)]
    n_lines = int(np.clip(n_shown, 10, _MOST_LABELS))
    inches = 1.5 + _FEATURE_INCHES * (n_lines + _TRACK_LINES * len(strips)) + _KEY_INCHES * key_lines(strips)
    ax = axes(ax, (_WIDTH_INCHES, inches))
    edges, means = view.columns(0, n_rows, _MOST_COLUMNS)
    scale, x = expression_scale(limit), partial(np.interp, xp=edges, fp=n_rows * view.places(edges))
    ax.pcolormesh(x(edges), np.arange(n_shown + 1), means.T, cmap=EXPRESSION, norm=scale, rasterized=True)

    header, height = max(0.022 * n_shown, 0.3), _TRACK_LINES * n_shown / n_lines
    top = -1.3 * header - (len(strips) + 0.2 * bool(strips)) * height
    ticks = draw_tracks(ax, strips, height, x)
    if n_shown <= _MOST_LABELS:
        ticks |= zip(np.arange(n_shown) + 0.5, view.features, strict=True)
    ax.set_yticks(list(ticks), list(ticks.values()), fontsize=6.5)
    ax.set(xlim=(0, n_rows), ylim=(n_shown, top), xticks=[])
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    ax.set_xlabel(_caption(view, n_rows / len(means)), color=MUTED, fontsize=8)
    _mark_leaves(ax, view, top, header, x)
    _mark_splits(ax, view)
    draw_keys(ax, strips)
    expression_bar(ax, limit, location="bottom", shrink=0.25, aspect=14, pad=0.01)
    return finish(ax, show)


def _caption(view: HeatmapView, per_column: float) -> str:
    averaged = f", about {per_column:,.0f} to a column" if per_column >= 1.5 else ""
    hidden = f"; {len(view.features):,} of {len(view.features) + view.n_hidden:,} features" if view.n_hidden else ""
    return f"n = {len(view.order):,}{averaged}{hidden}"


def _mark_leaves(ax: Axes, view: HeatmapView, top: float, header: float, x: Callable[[np.ndarray], np.ndarray]) -> None:
    ends = x(np.array([[band.start, band.stop] for band in view.leaves]))
    for band, (start, stop) in zip(view.leaves, ends, strict=True):
        ax.add_patch(Rectangle((start, top), stop - start, header, facecolor=band.color))
        if band.start:
            ax.axvline(start, color="white", linewidth=1.5)
    centres = ends.mean(axis=1) / len(view.order)
    label_leaves(ax, [band.name for band in view.leaves], centres, 1, above=True)


def _mark_splits(ax: Axes, view: HeatmapView) -> None:
    beside = ax.get_yaxis_transform()
    for band in view.splits:
        if band.start:
            ax.axhline(band.start, color="white", linewidth=1.5)
        if band.name:
            ends = [band.start + 0.15, band.stop - 0.15]
            ax.plot([1.008, 1.008], ends, transform=beside, color=MUTED, linewidth=1, clip_on=False)
            ax.text(1.016, sum(ends) / 2, f"split of {band.name}", transform=beside, va="center", fontsize=7, color=INK)
