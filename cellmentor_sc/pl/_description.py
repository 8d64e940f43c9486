"""Variables against groups: boxes for numbers, and stacked bars for categories."""

from __future__ import annotations

from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.ticker import PercentFormatter

from .._arguments import Matrix, Seed, whole_number
from .._clinical.adata.group_values import describe_keys
from .._clinical.table import GroupedValues
from .._data.colors import category_colors, palette
from .._data.obs import Keys
from .._messages import counted, p_text
from ._figure import FAINT, INK, MUTED, equal_panels, finish, in_rows, label_groups, legend, styled, text_inches

_MOST_PANELS = 48
_MOST_POINTS = 300
_PAGE_INCHES = 12
_LEGEND_ROWS = 12


@styled
def describe_groups(
    adata: AnnData,
    groupby: str,
    keys: Keys = None,
    *,
    n_keys: int = 12,
    patient_key: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    rng: Seed = 0,
    ax: Axes | None = None,
    show: bool | None = None,
) -> dict[str, Axes] | None:
    """Plot each key against the groups, with its adjusted p-value and its effect size.

    A number gets a box for each group and a point for each patient, joined by a line where the tests are paired.
    Categories get stacked bars.

    Parameters
    ----------
    adata
        Patients, the samples from :func:`cellmentor_sc.tl.aggregate_samples`, or cells together with `patient_key`.
    groupby, keys, patient_key, layer, use_raw, gene_symbols, rng
        As in :func:`cellmentor_sc.tl.describe_groups`.
    n_keys
        The most panels, up to 48. Of more keys, those with the smallest p-values are drawn, adjusted for all.
    {panels, show}

    Returns
    -------
    The axes of each key, unless the figure is shown. Writes `uns["<groupby>_colors"]` (groups) if it is missing.
    """
    whole_number("n_keys", n_keys, most=_MOST_PANELS)
    found = describe_keys(adata, groupby, keys, patient_key, Matrix(layer, use_raw, gene_symbols), rng)
    data, table, notes = found.data, found.table, found.notes
    if len(table) > n_keys:
        notes = [f"The {n_keys} smallest p-values of {len(table):,}.", *notes]
        table = table.sort_values("p_value", kind="stable").head(n_keys)

    stored = category_colors(adata, groupby, "groupby")
    colors = {name: stored[name] for name in data.groups.categories}
    labels = {f"{name} ({size:,})": colors[name] for name, size in data.groups.value_counts().items()}
    own_figure = ax is None
    drawn, turned = _layout(ax, data, list(table.index), list(labels))
    for key, panel in drawn.items():
        if data.values[key].dtype == "category":
            _draw_levels(panel, data.counts(key), ordered=data.values[key].cat.ordered)
        else:
            _draw_numbers(panel, data.samples(key), colors, paired=data.paired)
        label_groups(panel.xaxis, labels, length=5, width=5)
        for label in panel.get_xticklabels() if turned else []:
            label.set(rotation=45 if len(labels) <= 12 else 90, rotation_mode="anchor", ha="right", va="center")
        panel.set(xlim=(-0.6, len(labels) - 0.4), xlabel=f"{groupby} (n)", ylabel=fill(found.quantities[key], 30))
        _write_title(panel, key, table.loc[key])
    if own_figure:
        figure = panel.figure
        lines = [fill(note, int(17 * figure.bbox.width / figure.dpi)) for note in [_design(data, groupby), *notes]]
        figure.suptitle("\n".join(lines), x=0.01, ha="left", fontsize=7.5, color=MUTED)
    return finish(drawn, show)


def _design(data: GroupedValues, groupby: str) -> str:
    if data.paired:
        return f"{counted(len(data.groups) // len(data.groups.categories), 'patient')}, each in every {groupby}."
    return f"{len(data.groups):,} patients or samples, by {groupby}."


def _layout(ax: Axes | None, data: GroupedValues, keys: list[str], labels: list[str]) -> tuple[dict[str, Axes], bool]:
    """Return a panel for each key, in as many rows as a page's width needs, and whether the labels must be turned."""
    width = max(2.1, 0.17 * len(labels), min(0.45 * len(labels), 3))
    turned = text_inches(labels) > width / len(labels)
    levels = [data.values[key].cat.categories for key in keys if data.values[key].dtype == "category"]
    legends = [(text_inches(names) + 0.4) * -(-len(names) // _LEGEND_ROWS) for names in levels if len(names)]
    width += 0.8 + max(legends, default=0)
    n_rows = -(-len(keys) // max(1, int(_PAGE_INCHES / width + 0.2)))
    n_columns = -(-len(keys) // n_rows)
    size = (n_columns * width, n_rows * (2.7 + 0.8 * turned * text_inches(labels)) + 0.3)
    panels = equal_panels(ax, size, in_rows([str(place) for place in range(len(keys))], n_columns))
    return dict(zip(keys, panels.values(), strict=True)), turned


def _draw_numbers(ax: Axes, samples: dict[str, np.ndarray], colors: dict[str, str], *, paired: bool) -> None:
    line = {"color": INK, "linewidth": 0.7}
    styles: dict[str, Any] = {"boxprops": line, "whiskerprops": line, "medianprops": line | {"linewidth": 1.4}}
    places = range(len(samples))
    ax.boxplot(list(samples.values()), positions=places, widths=0.6, showfliers=False, showcaps=False, **styles)
    points = []
    for place, (name, values) in enumerate(samples.items()):
        rows = np.linspace(0, len(values) - 1, min(len(values), _MOST_POINTS)).astype(int)
        # Multiples of the golden ratio spread points evenly, and alike in each group.
        points.append((place + 0.4 * ((0.618 * np.arange(len(rows)) + 0.5) % 1 - 0.5), values[rows]))
        size = 14 if len(rows) < 40 else 5
        ax.scatter(*points[-1], s=size, color=colors[name], alpha=0.75, linewidths=0, label=name)
    if paired:
        ax.plot(*np.swapaxes(points, 0, 1), color=FAINT, linewidth=0.6, zorder=0)


def _draw_levels(ax: Axes, counts: pd.DataFrame, *, ordered: bool) -> None:
    shades = [to_hex(color) for color in colormaps["Blues"](np.linspace(0.2, 0.95, len(counts)))]
    # Unordered levels take the palette from its seventh colour, so as not to pass for the groups.
    colors = dict(zip(counts.index, shades if ordered else palette(len(counts) + 6)[6:], strict=True))
    shares = counts / counts.sum().clip(lower=1)
    for level, bottom in (shares.cumsum() - shares).iterrows():
        ax.bar(range(counts.shape[1]), shares.loc[level], 0.75, bottom, color=colors[level])
    ax.set_ylim(0, 1)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "borderaxespad": 0, "labelspacing": 0.25}
    legend(ax, dict(reversed(colors.items())), marker="s", ncols=max(1, -(-len(colors) // _LEGEND_ROWS)), **place)


def _write_title(ax: Axes, key: str, row: pd.Series) -> None:
    finding = f"adjusted {p_text(row['p_adjusted'])}\n{row['effect']} {row['effect_size']:z.2f}"
    untested = row["test"].replace("none", "no test")
    ax.set_title(fill(key, 30), fontsize=9, pad=24, loc="left")
    place = (0, 1), (0, 3), ax.transAxes, "offset points"
    ax.annotate(untested if np.isnan(row["p_value"]) else finding, *place, va="bottom", fontsize=7.5, color=MUTED)
