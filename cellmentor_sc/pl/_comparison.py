"""Two groupings as a shaded table."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from .._clinical.adata.comparison import cross_tabulate
from .._data.access import obs_column
from .._data.colors import category_colors
from .._data.obs import group_name
from ._figure import LETTER_INCHES, axes, finish, styled, text_inches
from ._table import MOST_NUMBERED, label_groups, number, shade

_MOST_GROUPS = 100


@dataclass(frozen=True)
class ComparisonView:
    """Counts and their shares of each row, with the name and colour of each row and column in the order drawn."""

    counts: np.ndarray
    shares: np.ndarray
    row_colors: dict[str, str]
    column_colors: dict[str, str]
    headline: str


def comparison_view(adata: AnnData, key_a: str, key_b: str) -> ComparisonView:
    """Return the table in the order in which it is drawn, with the text that goes with it."""
    comparison, losses, remarks = cross_tabulate(adata, key_a, key_b, _MOST_GROUPS)
    ordered = [pd.Categorical(obs_column(adata, key, "key")).ordered for key in (key_a, key_b)]
    table = _along_diagonal(comparison.table, *ordered)
    counts = table.to_numpy()
    colors_a, colors_b = category_colors(adata, key_a, "key_a"), category_colors(adata, key_b, "key_b")
    headline = f"ARI {comparison.ari:z.2f}, NMI {comparison.nmi:.2f}; n = {counts.sum():,}"
    return ComparisonView(
        counts,
        counts / counts.sum(axis=1, keepdims=True),
        {name: colors_a[name] for name in map(str, map(group_name, table.index))},
        {name: colors_b[name] for name in map(str, map(group_name, table.columns))},
        "\n".join([headline, *losses, *remarks]),
    )


def _along_diagonal(table: pd.DataFrame, keep_rows: bool, keep_columns: bool) -> pd.DataFrame:
    """Bring together the rows that go mostly to one column, and put each column where its rows begin."""
    if not keep_rows:
        favourites = table.to_numpy().argmax(axis=1)
        table = table.iloc[np.argsort(favourites if keep_columns else pd.factorize(favourites)[0], kind="stable")]
    if keep_columns:
        return table
    counts = table.to_numpy()
    places = counts.argmax(axis=0) + 0.5
    favourites, first_rows = np.unique(counts.argmax(axis=1), return_index=True)
    places[favourites] = first_rows
    return table.iloc[:, np.lexsort([-counts.max(axis=0), places])]


@styled
def compare_groups(
    adata: AnnData, key_a: str, key_b: str, *, ax: Axes | None = None, show: bool | None = None
) -> Axes | None:
    """Plot how the groups of `key_a` divide among those of `key_b`.

    A square is shaded by its share of its row, and has its count if neither column has more than 30 groups.
    The groups are arranged so that agreement forms a diagonal, but ordered categories keep their order. The title has
    the ARI and the NMI.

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
