"""Two groupings as a shaded table."""

from __future__ import annotations

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ..._views.comparison import ComparisonView, comparison_view
from .._figure import INK, axes, finish, styled
from .ticks import label_groups

_MOST_NUMBERED = 30
_LETTER_INCHES = 0.07


@styled
def compare_groups(
    adata: AnnData, key_a: str, key_b: str, *, ax: Axes | None = None, show: bool | None = None
) -> Axes | None:
    """Plot how the groups of `key_a` divide among those of `key_b`.

    A square is shaded by its share of its row, and has its count if neither column has more than 30 groups.
    The groups are ordered so that agreement forms a diagonal. The title has the ARI and the NMI.

    Parameters
    ----------
    adata
        Patients or cells.
    key_a, key_b
        The columns of `obs` to put down and across, with at most 100 groups each.
    ax
        Axes to draw in.
    show
        Whether to show the figure.

    Returns
    -------
    The axes, unless the figure is shown. Writes `uns["<key>_colors"]` (groups) for either key if it is missing.
    """
    view = comparison_view(adata, key_a, key_b)
    n_rows, n_columns = view.counts.shape
    numbered = max(n_rows, n_columns) <= _MOST_NUMBERED
    square = _square_inches(view) if numbered else 0.14
    row_names, column_names = (_LETTER_INCHES * max(map(len, names)) for names in (view.row_colors, view.column_colors))
    turned = column_names > 0.9 * square
    width, height = max(2.2, n_columns * square), max(1.6, n_rows * min(square, 0.45))
    ax = axes(ax, (width + row_names + 1.4, height + turned * column_names + 1))

    image = ax.imshow(view.shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    if numbered:
        for row, column in np.argwhere(view.counts):
            color = "white" if view.shares[row, column] > 0.55 else INK
            count = f"{view.counts[row, column]:,}"
            ax.text(column, row, count, ha="center", va="center", color=color, fontsize=8, in_layout=False)
    label_groups(ax.yaxis, view.row_colors, length=6, width=6)
    label_groups(ax.xaxis, view.column_colors, length=6, width=6)
    for label in ax.get_xticklabels() if turned else []:
        label.set(rotation=45 if numbered else 90, rotation_mode="anchor", ha="right", va="center")
    ax.set(xlabel=key_b, ylabel=key_a, title=view.headline, frame_on=False)

    bar = ax.figure.colorbar(image, ax=ax, format=PercentFormatter(1), shrink=min(1, 1.6 / height), aspect=14, pad=0.03)
    bar.set_label("Share of the row")
    bar.outline.set_visible(False)
    return finish(ax, show)


def _square_inches(view: ComparisonView) -> float:
    """Fit the longest count, and give a small table more room."""
    roomy = 0.55 if max(view.counts.shape) <= 8 else 0.28
    return max(roomy, _LETTER_INCHES * len(f"{view.counts.max():,}") + 0.1)
