"""The heatmap overview."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from ..._arguments import whole_number
from ..._docs import shared_parameters
from ..._io.tree.open import OpenTree
from ..._views.heatmap import EXPRESSION, N_FEATURES, HeatmapView, heatmap_view
from .._figure import INK, MUTED, axes, finish, styled
from .parts import expression_bar, expression_scale, label_leaves

_WIDTH_INCHES = 8
_FEATURE_INCHES = 0.115
_MOST_LABELS = 150
_MOST_COLUMNS = 600


@styled
@shared_parameters
def split_heatmap(
    adata: AnnData,
    *,
    features: Sequence[str] | None = None,
    n_features: int = N_FEATURES,
    key: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Plot scaled expression, with a band of columns for each leaf and a band of rows for each split.

    A split's important features are raised to the top, and ordered by their highest mean in a leaf.
    Beyond 600 patients or cells, a column is the mean of a few neighbours in one leaf.

    Parameters
    ----------
    {tree_adata}
    features
        The features to show. By default, the most important to each split, and then those that vary most.
    n_features
        How many to show, if `features` is not given. More than 150 are drawn without names.
    {tree_key}
    ax
        Axes to draw in.
    show
        Whether to show the figure.

    Returns
    -------
    The axes, unless the figure is shown. The leaves' colours are those in `uns["vis_split_colors"]`.
    """
    whole_number("n_features", n_features)
    view = heatmap_view(OpenTree.find(adata, key), features, n_features)
    n_rows, n_shown = view.values.shape
    ax = axes(ax, (_WIDTH_INCHES, 1.5 + _FEATURE_INCHES * np.clip(n_shown, 10, _MOST_LABELS)))
    edges, means = view.columns(0, n_rows, _MOST_COLUMNS)
    ax.pcolormesh(edges, np.arange(n_shown + 1), means.T, cmap=EXPRESSION, norm=expression_scale(), rasterized=True)

    header = max(0.022 * n_shown, 0.3)
    ax.set(xlim=(0, n_rows), ylim=(n_shown, -1.3 * header), xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    if n_shown <= _MOST_LABELS:
        ax.set_yticks(np.arange(n_shown) + 0.5, view.features, fontsize=6.5)
    ax.tick_params(length=0)
    ax.set_xlabel(_caption(view, n_rows / len(means)), color=MUTED, fontsize=8)
    _mark_leaves(ax, view, header)
    _mark_splits(ax, view)
    expression_bar(ax, location="bottom", shrink=0.25, aspect=14, pad=0.01)
    return finish(ax, show)


def _caption(view: HeatmapView, per_column: float) -> str:
    averaged = f", about {per_column:,.0f} to a column" if per_column >= 1.5 else ""
    hidden = f"; {len(view.features):,} of {len(view.features) + view.n_hidden:,} features" if view.n_hidden else ""
    return f"n = {len(view.order):,}{averaged}{hidden}"


def _mark_leaves(ax: Axes, view: HeatmapView, header: float) -> None:
    for band in view.leaves:
        ax.add_patch(Rectangle((band.start, -1.3 * header), band.stop - band.start, header, facecolor=band.color))
        if band.start:
            ax.axvline(band.start, color="white", linewidth=1.5)
    centres = np.array([(band.start + band.stop) / 2 for band in view.leaves]) / len(view.order)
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
