"""The mean usage of each factor by each type."""

from __future__ import annotations

from anndata import AnnData
from matplotlib.axes import Axes

from ..._views.factors import Factors, usage_view
from .._figure import axes, finish, styled, text_inches
from .._table import label_groups, shade

_LINE_INCHES = 0.14


@styled
def factors_by_type(
    adata: AnnData,
    groupby: str | None = None,
    *,
    factors: Factors | None = None,
    n_per_type: int | None = None,
    key: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Plot how much each cell type uses each factor.

    A square is a type's mean usage, as a share of that in the factor's highest type. The factors are ordered by that
    type, and then by its lead over the next one.

    Parameters
    ----------
    adata
        A reference, or a projected query.
    groupby
        The column of `obs` with the types, or any other groups. By default, the projected labels, or the labels that
        a reference was fitted to. Cells with a gap there are left out.
    factors
        The factors to show, in this order: by number from 1, as `"F3"`, or by their whole names.
    n_per_type
        Show only this many of the factors that are highest in each type.
    key
        The `key_added` of the model or projection, if there are several.
    ax
        Axes to draw in.
    show
        Whether to show the figure.

    Returns
    -------
    The axes, unless the figure is shown. Writes `uns["<groupby>_colors"]` (groups) if it is missing.
    """
    view = usage_view(adata, groupby, factors, n_per_type, key)
    n_rows, n_columns = view.usage.shape
    width = max(1.2, n_columns * (0.26 if n_columns <= 30 else _LINE_INCHES))
    height = max(1.4, n_rows * (0.2 if n_rows <= 25 else _LINE_INCHES))
    ax = axes(ax, (width + 1.1 * text_inches(view.factors) + 1.1, height + text_inches(view.colors) + 0.5))
    ax.set_yticks(range(n_rows), view.factors)
    ax.tick_params(axis="y", length=0)
    label_groups(ax.xaxis, view.colors, length=6, width=7)
    ax.set_xlabel(view.groupby)
    shade(ax, view.usage, "Relative mean usage")
    return finish(ax, show)
