"""The plot of gene programs: each one's genes, and its usage by type and by condition."""

from __future__ import annotations

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .._data.access import check_adata
from .._data.colors import colored_groups
from .._programs.adata.factors import Factors, factor_positions, programs_key
from .._programs.adata.format import adjusted_usage, programs_label_key, read_programs
from ._factors import UsageView, draw_genes, draw_usage, genes_view, say_none, usage_view
from ._figure import MUTED, finish, panels, styled, text_inches

_ROW_INCHES = 0.22
_STABILITY_INCHES = 0.6


@styled
def programs(
    adata: AnnData,
    groupby: str | None = None,
    *,
    factors: Factors | None = None,
    n_genes: int = 6,
    key: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> dict[str, Axes] | None:
    """Plot each program's top genes and stability, and how much each type and each condition uses it.

    A type's square is its mean usage, as a share of the highest in the row. A group's square is red where its mean
    usage lies above the mean of the groups, and blue below, after adjusting for its mix of types. Those means pool
    cells: to test a difference, use
    :func:`~cellmentor_sc.tl.aggregate_samples` and :func:`~cellmentor_sc.tl.describe_groups`.

    Parameters
    ----------
    adata
        Cells that :func:`~cellmentor_sc.tl.programs` has run on.
    groupby
        A column of `obs`, such as the condition or the donor. Cells with a missing value there are left out.
    factors
        The programs to show, by number from 1, as `"P3"`, or by their whole names. By default, all.
    n_genes
        The number of genes for each program, at most 50.
    key
        The `key_added` of the programs, if there are several sets.
    {panels, show}

    Returns
    -------
    The axes `"genes"`, `"stability"`, `"types"` if there were labels, and `"groups"` with `groupby`, unless the figure
    is shown. Writes `uns["<column>_colors"]` (groups) for the types and `groupby` if it is missing.
    """
    check_adata(adata)
    key = programs_key(adata, key)
    named, genes = read_programs(adata, key), genes_view(adata, factors, n_genes, key)
    if not genes.factors:
        return finish({"genes": say_none(ax)}, show)
    chosen = factor_positions(factors, list(named.names))
    views = {}
    if programs_label_key(adata, key) is not None:
        views["types"] = usage_view(adata, None, list(chosen + 1), None, key)
    if groupby is not None:
        groups, colors = colored_groups(adata, groupby)
        means = adjusted_usage(adata, key, groups, None).T[chosen]
        middle, size = means.mean(axis=1, keepdims=True), np.abs(means).mean(axis=1, keepdims=True)
        views["groups"] = UsageView(genes.factors, groupby, colors, (means - middle) / np.where(size > 0, size, 1))

    widths = [
        (genes.genes.shape[1] + genes.margin) * genes.place_inches,
        _STABILITY_INCHES,
        *(max(0.8, view.inches) for view in views.values()),
    ]
    height = max(0.6, len(chosen) * _ROW_INCHES) + max(map(_label_inches, views.values()), default=0) + 0.75
    drawn = panels(
        ax, (sum(widths) + 0.6 + 0.8 * len(views), height), [["genes", "stability", *views]], width_ratios=widths
    )
    draw_genes(drawn["genes"], genes, len(chosen))
    drawn["genes"].set_title("Top genes")
    _draw_stability(drawn["stability"], list(named.stability[chosen]))
    for name, view in views.items():
        drawn[name].set_yticks([])
        draw_usage(drawn[name], view, "of highest" if name == "types" else "from their mean")
        drawn[name].set_title("Mean usage" if name == "types" else "Difference")
    if groupby is not None:
        drawn["groups"].images[0].set(cmap="RdBu_r", clim=(-1, 1))
    return finish(drawn, show)


def _label_inches(view: UsageView) -> float:
    return text_inches(view.colors) * (0.75 if len(view.colors) <= 30 else 1)


def _draw_stability(ax: Axes, shares: list[float]) -> None:
    for row, share in enumerate(shares):
        ax.text(0.5, row, f"{share:.0%}", ha="center", va="center_baseline", fontsize=7.5, color=MUTED)
    ax.set_ylim(len(shares) - 0.5, -0.5)
    ax.set_axis_off()
    ax.set_title("Stability", loc="center")
