"""Two groupings as a shaded table."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from .._clinical.adata.comparison import cross_tabulate
from .._data.access import obs_column
from .._data.colors import category_colors
from .._data.obs import group_name
from ._figure import LETTER_INCHES, MOST_NUMBERED, axes, finish, label_groups, number, shade, styled, text_inches

_MOST_GROUPS = 100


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
    {ax, show}

    Returns
    -------
    The axes, unless the figure is shown. Writes `uns["<key>_colors"]` (groups) for either key if it is missing.
    """
    comparison, notes = cross_tabulate(adata, key_a, key_b, _MOST_GROUPS, quiet=True)
    ordered = [pd.Categorical(obs_column(adata, key, "key")).ordered for key in (key_a, key_b)]
    table = _along_diagonal(comparison.table, *ordered)
    counts = table.to_numpy()
    rows, columns = _colors(adata, table.index, key_a), _colors(adata, table.columns, key_b)
    # A square fits the longest count, and a small table gets more room.
    roomy = max(0.55 if max(counts.shape) <= 8 else 0.28, LETTER_INCHES * len(f"{counts.max():,}") + 0.1)
    square = roomy if max(counts.shape) <= MOST_NUMBERED else 0.14
    turned = text_inches(columns) > 0.9 * square
    width, height = max(2.2, len(columns) * square), max(1.6, len(rows) * min(square, 0.45))
    ax = axes(ax, (width + text_inches(rows) + 1.4, height + turned * text_inches(columns) + 1))

    label_groups(ax.yaxis, rows, length=6, width=6)
    label_groups(ax.xaxis, columns, length=6, width=6)
    headline = f"ARI {comparison.ari:z.2f}, NMI {comparison.nmi:.2f}; n = {counts.sum():,}"
    ax.set(xlabel=key_b, ylabel=key_a, title="\n".join([headline, *notes]))
    shares = counts / counts.sum(axis=1, keepdims=True)
    shade(ax, shares, "Share of the row", turned=turned)
    number(ax, counts, shares, 8)
    return finish(ax, show)


def _colors(adata: AnnData, groups: pd.Index, key: str) -> dict[str, str]:
    colors = category_colors(adata, key, "key")
    return {name: colors[name] for name in map(str, map(group_name, groups))}
