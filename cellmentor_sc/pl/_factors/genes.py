"""The top genes of each factor, as a table of names on bars."""

from __future__ import annotations

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from ..._io.stored import StoredModel
from ..._views.factors import Factors, GenesView, genes_view
from .._figure import INK, MUTED, axes, finish, styled, text_inches
from .parts import ACCENT

_ROW_INCHES = 0.19
_MOST_ROWS = 66
# In widths of a gene's place: the room for the factor's number.
_MARGIN = 0.75
_BAR = np.array([(0, -0.4), (0.95, -0.4), (0.95, 0.4), (0, 0.4)])


@styled
def factor_genes(
    adata: AnnData | StoredModel,
    factors: Factors | None = None,
    *,
    n_genes: int = 8,
    key: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Plot the genes that characterise each factor, on bars as long as their scores.

    A gene scores by its weight in the factor, set against its weight in all factors, so genes that every cell
    expresses do not lead. The first three give the factor its name.

    Parameters
    ----------
    adata
        A reference, or what :func:`~cellmentor_sc.read_model` returns. For a projected query, only the genes that it
        has are ranked.
    factors
        The factors to show, by number from 1, as `"F3"`, or by their whole names. By default, all.
    n_genes
        The number of genes for each factor, at most 50.
    key
        The `key_added` of the model or projection, if there are several.
    ax
        Axes to draw in.
    show
        Whether to show the figure.

    Returns
    -------
    The axes, unless the figure is shown.
    """
    view = genes_view(adata, factors, n_genes, key)
    n_factors, n_places = view.genes.shape
    n_blocks = -(-n_factors // _MOST_ROWS)
    n_rows = -(-n_factors // n_blocks)
    blocks, rows = np.divmod(np.arange(n_factors), n_rows)
    width = n_blocks * (n_places + _MARGIN)
    ax = axes(ax, (max(3.8, width * (text_inches(view.genes.flat) + 0.18)), n_rows * _ROW_INCHES + 0.4))
    _draw_rows(ax, view, blocks * (n_places + _MARGIN), rows)
    ax.set(xlim=(-_MARGIN, width - _MARGIN), ylim=(n_rows - 0.5, -0.5))
    ax.set_axis_off()
    ax.set_title("Top genes")
    ax.set_title("Bars: score, relative to the first gene", loc="right", fontsize=7.5, color=MUTED)
    return finish(ax, show)


def _draw_rows(ax: Axes, view: GenesView, lefts: np.ndarray, rows: np.ndarray) -> None:
    text = {"va": "center_baseline", "fontsize": 7.5, "color": INK, "in_layout": False}
    bars = []
    for factor, genes, scores, left, row in zip(view.factors, view.genes, view.scores, lefts, rows, strict=True):
        ax.text(left - 0.08, row, factor, text, ha="right", fontweight="bold")
        for place in np.flatnonzero(scores):
            bars.append(_BAR * (scores[place], 1) + (left + place, row))
            ax.text(left + place + 0.04, row, genes[place], text)
    ax.add_collection(PolyCollection(bars, facecolors=ACCENT, alpha=0.25, linewidths=0))
