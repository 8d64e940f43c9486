"""The plots of factors: each one's top genes, and its usage by each type."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from .._arguments import whole_number
from .._data.colors import colored_groups
from .._data.entries import StoredModel
from .._messages import counted
from .._programs.adata.factors import Factors, are_spare, factor_positions, read_gene_scores, read_usage, short_name
from .._transfer.adata.results import mean_usage
from ._figure import ACCENT, INK, MUTED, axes, finish, label_groups, shade, styled, text_inches

_MOST_GENES = 50
_ROW_INCHES = 0.19
_MOST_ROWS = 66
_BAR = np.array([(0, -0.4), (0.95, -0.4), (0.95, 0.4), (0, 0.4)])
_LINE_INCHES = 0.14
_NOTE: dict[str, Any] = {"fontsize": 7.5, "color": MUTED}


@dataclass(frozen=True)
class GenesView:
    """Factors x places: the top genes, and their scores over that of the first. A score of zero is an empty place."""

    factors: list[str]
    genes: np.ndarray
    scores: np.ndarray
    note: str

    @property
    def place_inches(self) -> float:
        return text_inches(self.genes.flat) + 0.18

    @property
    def margin(self) -> float:
        """The room for a factor's name, in widths of a gene's place."""
        return (1.1 * text_inches(self.factors) + 0.25) / self.place_inches


@dataclass(frozen=True)
class UsageView:
    """Factors x groups: the mean usage, over that of the factor's highest group."""

    factors: list[str]
    groupby: str
    colors: dict[str, str]
    usage: np.ndarray
    note: str = ""

    @property
    def inches(self) -> float:
        return len(self.colors) * (0.26 if len(self.colors) <= 30 else _LINE_INCHES)


def genes_view(source: AnnData | StoredModel, factors: Factors | None, n_genes: int, key: str | None) -> GenesView:
    """Rank the genes as `get.factor_genes` does."""
    whole_number("n_genes", n_genes, most=_MOST_GENES)
    found = read_gene_scores(source, key)
    chosen, note = _shown(factors, found.names)
    genes, scores = found.top(chosen, n_genes)
    # A program's name would only repeat its first genes.
    names = [short_name(found.names[at]) if found.are_programs else found.names[at] for at in chosen]
    return GenesView(names, genes, over_highest(scores), note)


def usage_view(
    adata: AnnData, groupby: str | None, factors: Factors | None, n_per_type: int | None, key: str | None
) -> UsageView:
    """Average the usage. Unless they are named, the factors stand in the order of the groups that use them most."""
    usage = read_usage(adata, key)
    chosen, note = _shown(factors, usage.names)
    if n_per_type is not None:
        whole_number("n_per_type", n_per_type, most=1000)
        if factors is not None:
            raise ValueError("`factors` and `n_per_type` both choose the factors. Pass only one of them.")
    if (groupby := groupby or usage.label_key(adata)) is None:
        raise ValueError("`cms.tl.programs` was given no `label_key`. Pass a column of `obs` as `groupby`.")
    groups, colors = colored_groups(adata, groupby)
    means = mean_usage(groups, usage.matrix, None).T if usage.names else np.zeros((0, len(colors)))
    if factors is None:
        chosen = chosen[_by_top_group(means[chosen], n_per_type)]
    return UsageView([usage.names[at] for at in chosen], groupby, colors, over_highest(means[chosen]), note)


def _shown(factors: Factors | None, names: list[str]) -> tuple[np.ndarray, str]:
    """Choose the factors to draw, and say what is spare. Those are left out unless they are named, or all there is."""
    chosen, is_spare = factor_positions(factors, names), are_spare(names)
    if factors is None and is_spare.any() and not is_spare.all():
        return chosen[~is_spare], f"Not shown: {counted(is_spare.sum(), 'spare factor')}"
    return chosen, "Spare factors change with the seed" if is_spare[chosen].any() else ""


def _by_top_group(means: np.ndarray, most: int | None) -> np.ndarray:
    """Order the factors by their highest group, and within that by its lead over the second highest."""
    ranked = np.sort(np.pad(means, ((0, 0), (1, 0))), axis=1)
    top = means.argmax(axis=1)
    order = np.lexsort([ranked[:, -2] - ranked[:, -1], top])
    places = np.arange(len(order)) - np.searchsorted(top[order], top[order])
    return order[places < (most or len(order))]


def over_highest(rows: np.ndarray) -> np.ndarray:
    highest = rows.max(axis=1, keepdims=True)
    return rows / np.where(highest > 0, highest, 1)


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

    The genes and scores are those of :func:`~cellmentor_sc.get.factor_genes`. Each type has a factor of its own. The
    spare ones change with the seed: for what varies within types, use :func:`~cellmentor_sc.tl.programs`.

    Parameters
    ----------
    adata
        A reference, or what :func:`~cellmentor_sc.read_model` returns. For a projected query, only the genes that it
        has are ranked.
    factors
        The factors to show, by number from 1, as `"F3"`, or by their whole names. By default, all but the spare.
    n_genes
        The number of genes for each factor, at most 50.
    key
        The `key_added` of the model, projection or programs, if there are several.
    {ax, show}

    Returns
    -------
    The axes, unless the figure is shown.
    """
    view = genes_view(adata, factors, n_genes, key)
    if not view.factors:
        return finish(say_none(ax), show)
    n_factors, n_places = view.genes.shape
    n_blocks = -(-n_factors // _MOST_ROWS)
    n_rows = -(-n_factors // n_blocks)
    inches = n_blocks * (n_places + view.margin) * view.place_inches
    ax = axes(ax, (max(3.8, inches), n_rows * _ROW_INCHES + (0.6 if view.note else 0.4)))
    draw_genes(ax, view, n_rows)
    ax.set_title("Top genes")
    ax.set_title("Bars: score, relative to the first gene", _NOTE, loc="right")
    if view.note:
        ax.annotate(view.note, (1, 0), (0, -3), "axes fraction", "offset points", ha="right", va="top", **_NOTE)
    return finish(ax, show)


def say_none(ax: Axes | None) -> Axes:
    """Draw the finding that there is nothing to draw."""
    ax = axes(ax, (3, 0.6))
    ax.text(0.5, 0.5, "No program was found.", ha="center", va="center", color=MUTED)
    ax.set_axis_off()
    return ax


def draw_genes(ax: Axes, view: GenesView, n_rows: int) -> None:
    """Write each factor's name and genes on bars, in blocks of `n_rows` side by side. Spare factors are grey."""
    text = {"va": "center_baseline", "fontsize": 7.5, "in_layout": False}
    blocks, rows = np.divmod(np.arange(len(view.factors)), n_rows)
    width = view.genes.shape[1] + view.margin
    bars, colors = [], []
    for at, is_spare in enumerate(are_spare(view.factors)):
        left, row, ink = blocks[at] * width, rows[at], MUTED if is_spare else INK
        ax.text(left - 0.08, row, view.factors[at], text, color=ink, ha="right", fontweight="bold")
        for place in np.flatnonzero(view.scores[at]):
            bars.append(_BAR * (view.scores[at, place], 1) + (left + place, row))
            colors.append(MUTED if is_spare else ACCENT)
            ax.text(left + place + 0.04, row, view.genes[at, place], text, color=ink)
    ax.add_collection(PolyCollection(bars, facecolors=colors, alpha=0.25, linewidths=0))
    ax.set(xlim=(-view.margin, (blocks[-1] + 1) * width - view.margin), ylim=(n_rows - 0.5, -0.5))
    ax.set_axis_off()


def draw_usage(ax: Axes, view: UsageView, meaning: str | None) -> None:
    """Shade the usage, over the names of the groups."""
    ax.tick_params(axis="y", length=0)
    label_groups(ax.xaxis, view.colors, length=6, width=7)
    ax.set_xlabel(view.groupby)
    shade(ax, view.usage, meaning)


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
        a reference was fitted to. Cells with a missing value there are left out.
    factors
        The factors to show, in this order: by number from 1, as `"F3"`, or by their whole names. By default, all
        but the spare, which change with the seed.
    n_per_type
        Show only this many of the factors that are highest in each type.
    key
        The `key_added` of the model, projection or programs, if there are several.
    {ax, show}

    Returns
    -------
    The axes, unless the figure is shown. Writes `uns["<groupby>_colors"]` (groups) if it is missing.
    """
    view = usage_view(adata, groupby, factors, n_per_type, key)
    if not (n_rows := len(view.factors)):
        return finish(say_none(ax), show)
    width = max(1.9 if view.note else 1.2, view.inches) + 1.1 * text_inches(view.factors) + 1.1
    height = max(1.4, n_rows * (0.2 if n_rows <= 25 else _LINE_INCHES)) + text_inches(view.colors) + 0.5
    ax = axes(ax, (width, height + 0.2 * bool(view.note)))
    ax.set_yticks(range(n_rows), view.factors)
    ax.set_title(view.note, _NOTE, loc="right")
    draw_usage(ax, view, "Relative mean usage")
    return finish(ax, show)
