"""Two groupings as a shaded table."""

from __future__ import annotations

from anndata import AnnData
from matplotlib.axes import Axes

from ..._views.comparison import ComparisonView, comparison_view
from .._figure import LETTER_INCHES, axes, finish, styled, text_inches
from .._table import MOST_NUMBERED, label_groups, number, shade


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
    numbered = max(n_rows, n_columns) <= MOST_NUMBERED
    square = _square_inches(view) if numbered else 0.14
    row_names, column_names = text_inches(view.row_colors), text_inches(view.column_colors)
    turned = column_names > 0.9 * square
    width, height = max(2.2, n_columns * square), max(1.6, n_rows * min(square, 0.45))
    ax = axes(ax, (width + row_names + 1.4, height + turned * column_names + 1))

    label_groups(ax.yaxis, view.row_colors, length=6, width=6)
    label_groups(ax.xaxis, view.column_colors, length=6, width=6)
    ax.set(xlabel=key_b, ylabel=key_a, title=view.headline)
    shade(ax, view.shares, "Share of the row", turned=turned)
    number(ax, view.counts, view.shares, 8)
    return finish(ax, show)


def _square_inches(view: ComparisonView) -> float:
    """Fit the longest count, and give a small table more room."""
    roomy = 0.55 if max(view.counts.shape) <= 8 else 0.28
    return max(roomy, LETTER_INCHES * len(f"{view.counts.max():,}") + 0.1)
