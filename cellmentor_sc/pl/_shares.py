"""The plot of shares of cells: stacked bars, or a map of each type on a section."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from scipy.spatial import KDTree

from .._arguments import whole_number
from .._data.access import check_adata, in_memory
from .._data.colors import colored_groups
from .._deconvolution.adata.shares import read_shares
from ._figure import axes, finish, legend, panels, styled, text_inches

_MOST_NAMED_BARS, _MOST_MAPS, _MAPS_IN_A_ROW, _NAMES_IN_A_COLUMN, _PIXELS = 40, 12, 4, 16, 500


@styled
def shares(
    adata: AnnData,
    groupby: str | None = None,
    *,
    types: str | Sequence[str] | None = None,
    smooth: int = 1,
    key: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | dict[str, Axes] | None:
    """Plot shares of cells: as stacked bars or, with `obsm["spatial"]` and no `groupby`, on the section.

    Parameters
    ----------
    adata
        Samples or spots that :func:`~cellmentor_sc.tl.deconvolve` has run on.
    groupby
        A column of `obs`. Each bar is then a group's mean, and not one sample.
    types
        The types to show. By default all, or on a section the twelve commonest.
    smooth
        On a section, the number of nearest spots, itself included, whose mean a spot shows.
    key
        The `key_added` of the shares, if there are several. With `"_merged"` after it, the sums of alike types.
    {ax, show}

    Returns
    -------
    The axes, or on a section those of each type, unless the figure is shown.
    """
    check_adata(adata)
    table, colors = read_shares(adata, key, types)
    if groupby is None and "spatial" in adata.obsm:
        shown = table if types is not None else table[table.mean().nlargest(_MOST_MAPS).index]
        places = np.asarray(in_memory(adata.obsm["spatial"]), dtype=float)[:, :2]
        return finish(_draw_maps(ax, shown, places, whole_number("smooth", smooth, most=100)), show)
    if groupby is not None:
        grouped = table.groupby(colored_groups(adata, groupby)[0], observed=True)
        sizes = grouped.count().iloc[:, 0].items()
        table = grouped.mean().set_axis([f"{name} ({size:,})" for name, size in sizes])
    elif len(table) > _MOST_NAMED_BARS:
        table = table.sort_values(table.mean().idxmax())
    n_columns = -(-table.shape[1] // _NAMES_IN_A_COLUMN)
    ax = axes(ax, (min(1.6 + 0.3 * len(table), 8) + n_columns * (0.5 + text_inches(table.columns)), 3.8))
    _draw_bars(ax, table.fillna(0), colors)
    ax.set(xlabel=groupby or "Samples", ylabel="Mean share of cells" if groupby else "Share of cells")
    names = {name: colors[name] for name in table.columns[::-1]}
    legend(ax, names, marker="s", loc="upper left", bbox_to_anchor=(1, 1), ncols=n_columns)
    return finish(ax, show)


def _draw_bars(ax: Axes, table: pd.DataFrame, colors: dict[str, str]) -> None:
    """Draw one shape for each type, however many bars there are."""
    is_named, tops = len(table) <= _MOST_NAMED_BARS, table.cumsum(axis=1)
    gap, places = 0.1 * is_named, np.arange(len(table))
    edges = np.add.outer(places, [gap - 0.5, 0.5 - gap, np.nan][: 2 + is_named]).ravel()
    for name in table:
        low, high = (np.repeat(edge.to_numpy(), 2 + is_named) for edge in (tops[name] - table[name], tops[name]))
        ax.fill_between(edges, low, high, color=colors[name], linewidth=0)
    named = slice(None if is_named else 0)
    ax.set_xticks(places[named], table.index[named], rotation=45, ha="right", rotation_mode="anchor")
    ax.set(xlim=(-0.6, len(table) - 0.4), ylim=(0, tops.to_numpy().max() or 1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))


def _draw_maps(ax: Axes | None, table: pd.DataFrame, places: np.ndarray, smooth: int) -> dict[str, Axes]:
    """Give each pixel its nearest spot's share, so that the tissue has no gaps. As in its image, y points down."""
    is_placed = np.isfinite(places).all(axis=1)
    table, tree, width = table[is_placed], KDTree(places[is_placed]), min(table.shape[1], _MAPS_IN_A_ROW)
    gaps = tree.query(tree.data, [min(4, tree.n)])[0]
    reach, around = np.median(gaps) or gaps.max() or 1, tree.query(tree.data, range(1, min(smooth, tree.n) + 1))[1]
    (left, top), (right, bottom) = tree.mins - reach, tree.maxes + reach
    pixels = np.stack(np.meshgrid(np.linspace(left, right, _PIXELS), np.linspace(top, bottom, _PIXELS)), axis=-1)
    nearest = tree.query(pixels, distance_upper_bound=max(reach, max(right - left, bottom - top) / _PIXELS))[1]
    cells = [f"map {at}" for at in range(table.shape[1])] + ["."] * (-table.shape[1] % width)
    layout = np.reshape(cells, (-1, width)).tolist()
    drawn = dict(zip(table, panels(ax, (3 * width, 2.4 * len(layout)), layout).values(), strict=True))
    for name, panel in drawn.items():
        percent = 100 * np.ma.masked_invalid(table[name].to_numpy()[around]).mean(axis=1).filled(np.nan)
        low, high = np.nanquantile(percent, [0.05, 0.99])
        image = panel.imshow(np.append(percent, np.nan)[nearest], "viridis", extent=(left, right, bottom, top))
        image.set_clim(low, max(high, low + 1))
        panel.set_title(textwrap.fill(name, 32))
        panel.set_axis_off()
        panel.figure.colorbar(image, ax=panel, shrink=0.7, format="{x:g}%")
    return drawn
