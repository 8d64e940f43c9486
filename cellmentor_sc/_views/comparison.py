"""What the plot of two groupings shows, as plain data."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from .._survival.wording import counted
from ..tl._groups.comparison import cross_tabulate
from .colors import category_colors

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
    comparison = cross_tabulate(adata, key_a, key_b, _MOST_GROUPS)
    table = _along_diagonal(comparison.table)
    counts = table.to_numpy()
    colors_a, colors_b = category_colors(adata, key_a, "key_a"), category_colors(adata, key_b, "key_b")
    headline = f"ARI {comparison.ari:z.2f}, NMI {comparison.nmi:.2f}; n = {counts.sum():,}"
    if comparison.n_left_out:
        headline += f"\n{counted(comparison.n_left_out, 'row')} with a gap left out"
    return ComparisonView(
        counts,
        counts / counts.sum(axis=1, keepdims=True),
        {str(name): colors_a[str(name)] for name in table.index},
        {str(name): colors_b[str(name)] for name in table.columns},
        headline,
    )


def _along_diagonal(table: pd.DataFrame) -> pd.DataFrame:
    """Bring together the rows that go mostly to one column, and put each column where its rows begin."""
    table = table.iloc[np.argsort(pd.factorize(table.to_numpy().argmax(axis=1))[0], kind="stable")]
    counts = table.to_numpy()
    places = counts.argmax(axis=0) + 0.5
    favourites, first_rows = np.unique(counts.argmax(axis=1), return_index=True)
    places[favourites] = first_rows
    return table.iloc[:, np.lexsort([-counts.max(axis=0), places])]
