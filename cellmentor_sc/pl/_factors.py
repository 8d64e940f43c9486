"""The plots of factors: each one's top genes, and its usage by each type."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from .._arguments import whole_number
from .._io import slots
from .._io.access import check_adata, in_memory
from .._io.groups import cell_groups
from .._io.matrix.source import gene_names
from .._io.model.results import default_label_key, factors_key, mean_usage
from .._io.stored import entries
from .._io.stored.entries import StoredModel
from .._messages import quoted
from .._nmf.markers import gene_scores
from ._figure import ACCENT, INK, MUTED, axes, finish, styled, text_inches
from ._table import label_groups, shade

Factors: TypeAlias = int | str | Sequence[int | str]

_Basis: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray, list[str]]

_MOST_GENES = 50
_ROW_INCHES = 0.19
_MOST_ROWS = 66
# In widths of a gene's place: the room for the factor's number.
_MARGIN = 0.75
_BAR = np.array([(0, -0.4), (0.95, -0.4), (0.95, 0.4), (0, 0.4)])
_LINE_INCHES = 0.14


@dataclass(frozen=True)
class GenesView:
    """Factors x places: the top genes, and their scores over that of the first. A score of zero is an empty place."""

    factors: list[str]
    genes: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True)
class UsageView:
    """Factors x groups: the mean usage, over that of the factor's highest group."""

    factors: list[str]
    groupby: str
    colors: dict[str, str]
    usage: np.ndarray


def genes_view(source: AnnData | StoredModel, factors: Factors | None, n_genes: int, key: str | None) -> GenesView:
    """Rank the genes as they are ranked for the factors' names."""
    whole_number("n_genes", n_genes, most=_MOST_GENES)
    genes, basis, typical_usage, names = _basis(source, key)
    chosen = _positions(factors, names)
    scores = np.where(basis > 0, gene_scores(basis, typical_usage), 0)[:, chosen].T.clip(0)
    top = np.argsort(-scores, axis=1, kind="stable")[:, :n_genes]
    scores = _over_highest(np.take_along_axis(scores, top, axis=1))
    return GenesView([_number(names[at]) for at in chosen], genes[top], scores)


def usage_view(
    adata: AnnData, groupby: str | None, factors: Factors | None, n_per_type: int | None, key: str | None
) -> UsageView:
    """Average the usage. Unless they are named, the factors stand in the order of the groups that use them most."""
    check_adata(adata)
    key = factors_key(adata, key)
    usage = adata.obsm[slots.factors(key)]
    names = entries.factor_names(adata, key) or [f"F{at + 1}" for at in range(usage.shape[1])]
    chosen = _positions(factors, names)
    if n_per_type is not None:
        whole_number("n_per_type", n_per_type, most=1000)
        if factors is not None:
            raise ValueError("`factors` and `n_per_type` both choose the factors. Pass only one of them.")
    groupby = groupby or default_label_key(adata, key)
    groups = cell_groups(adata, groupby)
    codes = np.full(adata.n_obs, -1)
    codes[groups.has_group] = groups.classes.codes
    means = mean_usage(pd.Categorical.from_codes(codes, list(groups.colors)), usage, None).T
    if factors is None:
        chosen = _by_top_group(means, n_per_type)
    return UsageView([names[at] for at in chosen], groupby, groups.colors, _over_highest(means[chosen]))


def _basis(source: AnnData | StoredModel, key: str | None) -> _Basis:
    """Return the genes, W, the typical usage and the factors' names: a model's own, or those that a query has."""
    if isinstance(source, AnnData):
        models = entries.stored_keys(source, entries.MODEL)
        if not models or (key and key not in models):
            return _projected_basis(source, factors_key(source, key))
    model = entries.find(source, entries.MODEL, key).content
    return model["genes"], model["W"], model["novelty"]["centre"], list(model["factor_names"])


def _projected_basis(query: AnnData, key: str) -> _Basis:
    if key not in query.varm or slots.projection(key) not in query.uns:
        raise KeyError(
            "The genes of these factors are gone, as after `anndata.concat`. "
            "Pass the reference that `cms.tl.cellmentor` ran on, or run `cms.tl.project` again."
        )
    record, basis = in_memory(query.uns[slots.projection(key)]), in_memory(query.varm[key])
    genes = pd.Index(gene_names(query.var, record["params"].get("gene_symbols")))
    used = basis.any(axis=1) & ~genes.duplicated()
    if not used.any():
        raise ValueError("None of the model's genes is left in `var_names`. Pass the reference instead.")
    return genes.to_numpy(object)[used], basis[used], record["typical_usage"], list(record["factor_names"])


def _positions(factors: Factors | None, names: list[str]) -> np.ndarray:
    if factors is None:
        return np.arange(len(names))
    known = {alias: at for at, name in enumerate(names) for alias in (at + 1, _number(name), name)}
    wanted = [factors] if isinstance(factors, str | Integral | int) else list(factors)
    unknown = [factor for factor in wanted if factor not in known]
    if unknown or not wanted:
        raise ValueError(
            f"`factors` has {quoted(unknown)}{', which the model lacks' if unknown else ''}. "
            f"Pass numbers from 1 to {len(names)}, or names such as {_number(names[0])!r}."
        )
    return np.array([known[factor] for factor in wanted])


def _number(name: str) -> str:
    return name.partition(" ")[0]


def _by_top_group(means: np.ndarray, most: int | None) -> np.ndarray:
    """Order the factors by their highest group, and within that by its lead over the second highest."""
    ranked = np.sort(np.pad(means, ((0, 0), (1, 0))), axis=1)
    top = means.argmax(axis=1)
    order = np.lexsort([ranked[:, -2] - ranked[:, -1], top])
    places = np.arange(len(order)) - np.searchsorted(top[order], top[order])
    return order[places < (most or len(order))]


def _over_highest(rows: np.ndarray) -> np.ndarray:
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
