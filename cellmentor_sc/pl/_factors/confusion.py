"""Given labels against projected ones."""

from __future__ import annotations

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from ..._views.confusion import confusion_view
from .._figure import LETTER_INCHES, MUTED, axes, finish, styled, text_inches
from .._table import MOST_NUMBERED, number, shade

_SQUARE = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])


@styled
def confusion(
    query: AnnData,
    label_key: str,
    *,
    predicted_key: str | None = None,
    key: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Plot the labels that a query came with against those that the model gave it.

    Labels are matched by name, and the squares where they agree are outlined. Labels that the reference lacks stand
    below a dashed line. The title has the accuracy on all other cells, with `"Unknown"` counted as wrong. A square is
    shaded by its share of its row, and has its count if there are at most 30 rows and columns.

    For labels that are spelled in another way than the reference's, see :func:`compare_groups`.

    Parameters
    ----------
    query
        Cells that :func:`~cellmentor_sc.tl.project` has labelled.
    label_key
        The column of `obs` with the given labels. Cells with a gap or `"Unknown"` there are left out.
    predicted_key
        The column of `obs` to judge in place of `"cellmentor_label"`, such as `"cellmentor_best_match"`.
    key
        The `key_added` of the projection, if there are several.
    ax
        Axes to draw in.
    show
        Whether to show the figure.

    Returns
    -------
    The axes, unless the figure is shown.
    """
    view = confusion_view(query, label_key, predicted_key, key)
    rows, columns, counts = view.counts.index, view.counts.columns, view.counts.to_numpy()
    shares = counts / counts.sum(axis=1, keepdims=True)
    numbered = max(counts.shape) <= MOST_NUMBERED
    square = max(0.28, LETTER_INCHES * len(f"{counts.max():,}") + 0.04) if numbered else 0.14
    width, height = max(3, len(columns) * square), max(1.5, len(rows) * min(square, 0.28))
    ax = axes(ax, (width + text_inches(rows) + 1.3, height + text_inches(columns) + 0.9))

    ax.set_xticks(range(len(columns)), columns)
    ax.set_yticks(range(len(rows)), rows)
    ax.tick_params(length=0)
    ax.set(xlabel=predicted_key or "Projected label", ylabel=label_key)
    ax.set_title(view.headline, fontsize=9)
    shade(ax, shares, "Share of the row")
    diagonal = [_SQUARE + place for place in range(view.n_shared)]
    ax.add_collection(PolyCollection(diagonal, facecolors="none", edgecolors=MUTED, linewidths=0.5, clip_on=False))
    if view.n_shared and view.n_foreign:
        ax.axhline(view.n_shared - 0.5, color=MUTED, linestyle="--", linewidth=0.8)
    number(ax, counts, shares, 7)
    return finish(ax, show)
