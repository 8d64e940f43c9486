"""Given labels against those of a model."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from .._data import entries, slots
from .._data.access import check_adata
from .._data.classes import Classes
from .._data.entries import StoredModel
from .._data.obs import read_labels
from .._messages import counted
from .._transfer.adata.format import MODEL_FORMAT
from .._transfer.adata.results import factor_keys, read_projection
from ._figure import LETTER_INCHES, MOST_NUMBERED, MUTED, axes, finish, number, shade, styled, text_inches


@dataclass(frozen=True)
class ConfusionView:
    """Given labels x called labels. The first `n_shared` of each are the same labels, in the same order.

    Of that shape too: where the call is the given label or a finer one, and where only a coarser level agrees.
    """

    counts: pd.DataFrame
    n_shared: int
    is_right: np.ndarray
    is_related: np.ndarray
    headline: list[str]


def confusion_view(
    query: AnnData | StoredModel, label_key: str, predicted_key: str | None, key: str | None
) -> ConfusionView:
    """Count the cells of each pair of labels, which are matched by name."""
    if isinstance(query, StoredModel):
        raise TypeError("A stored model has no cells to compare. Leave `label_key` out to see its validation.")
    check_adata(query, "query")
    projection = read_projection(query, key)
    given = read_labels(query, label_key)
    predicted = read_labels(query, predicted_key or slots.label(projection.key), "predicted_key")
    labelled = given.codes >= 0
    if not labelled.any():
        raise ValueError(f"No cell has a label in `obs[{label_key!r}]`. Pass a column of cell types as `label_key`.")
    columns = [*predicted.names, slots.UNKNOWN]
    table = Classes(given.codes[labelled], len(given.names)).table(
        Classes(predicted.codes[labelled] % len(columns), len(columns))
    )
    counts = pd.DataFrame(table, given.names, columns)

    types = dict.fromkeys([*projection.label_tree.paths.ravel(), *predicted.names])
    shared = [name for name in types if name in counts.index]
    foreign = [name for name in given.names if name not in types]
    others = [name for name in predicted.names if name not in counts.index and counts[name].any()]
    counts = counts.reindex(index=shared + foreign, columns=[*shared, *others, slots.UNKNOWN], fill_value=0)
    counts = counts.rename_axis(index=label_key, columns=predicted_key or "Projected label")
    rows, calls = counts.index.to_numpy(dtype=object), counts.columns.to_numpy(dtype=object)
    is_right = projection.label_tree.are_within(calls, rows).T
    is_related = projection.label_tree.are_within(rows, calls) & ~is_right

    values, headline = counts.to_numpy(), []
    if n_shared := values[: len(shared)].sum():
        finer = " or a finer one" if values[is_right & (rows[:, None] != calls)].any() else ""
        headline.append(
            f"{values[is_right].sum() / n_shared:.1%} of {counted(n_shared, 'cell')} get their own label{finer}"
        )
    if n_coarser := values[is_related].sum():
        headline.append(f"Another {n_coarser / n_shared:.1%} get a coarser label that holds it (dotted)")
    if n_foreign := values[len(shared) :].sum():
        share = values[len(shared) :, -1].sum() / n_foreign
        headline.append(f"Labels that the reference lacks: {counted(n_foreign, 'cell')}, {share:.0%} Unknown")
    if n_unlabelled := int((~labelled).sum()):
        headline.append(f"Left out, with no given label: {counted(n_unlabelled, 'cell')}")
    return ConfusionView(counts, len(shared), is_right, is_related, headline)


def validation_view(model: AnnData | StoredModel, predicted_key: str | None, key: str | None) -> ConfusionView:
    """Return a reference's own cells, as they were called while held out of the fit."""
    is_query = isinstance(model, AnnData) and factor_keys(model) and not entries.stored_keys(model, entries.MODEL)
    if is_query or predicted_key is not None:
        raise TypeError("Pass the column with the query's given labels as `label_key`, or only a model to validate.")
    named = MODEL_FORMAT.decode(entries.find(model, entries.MODEL, key).content)
    values = named.confusion
    if not (n_cells := values.sum()):
        raise ValueError("This model has no validation, since no type had three cells. Fit it on more cells.")
    counts = pd.DataFrame(values, pd.Index(named.classes, name="Given label"), named.classes)
    is_right = np.eye(len(values), dtype=bool)
    # A wrong type under the right coarse label is a milder error.
    is_related = (named.label_tree.paths[:, None, 0] == named.label_tree.paths[:, 0]) & ~is_right
    headline = [f"{values.trace() / n_cells:.1%} of {counted(n_cells, 'held-out cell')} get their own label"]
    if is_related.any():
        share = values[is_related].sum() / n_cells
        headline.append(f"Another {share:.1%} get one in the same {named.levels[0]} (dotted)")
    if n_untested := int((values.sum(axis=1) == 0).sum()):
        headline.append(f"Too small to hold out: {counted(n_untested, 'type')}")
    return ConfusionView(counts.rename_axis(columns="Best match"), len(values), is_right, is_related, headline)


@styled
def confusion(
    query: AnnData | StoredModel,
    label_key: str | None = None,
    *,
    predicted_key: str | None = None,
    key: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Plot given labels against those that the model gives: in a query, or in held-out cells of its own reference.

    Labels are matched by name, and the squares where they agree are outlined. With coarse and fine labels, a dotted
    outline marks those that agree at a coarser level. Labels that the reference lacks stand below a dashed line. The
    title has the accuracy on all other cells, with `"Unknown"` counted as wrong. A square is shaded by its share of its
    row, and has its count if there are at most 30 rows and columns.

    For labels that are spelled in another way than the reference's, see :func:`compare_groups`.

    Parameters
    ----------
    query
        Cells that :func:`~cellmentor_sc.tl.project` has labelled. Without `label_key`, a reference or a stored model.
    label_key
        The column of `obs` with the given labels. Cells with a missing value or `"Unknown"` there are left out.
        Without it, the plot shows the counts behind :func:`~cellmentor_sc.get.validation`.
    predicted_key
        The column of `obs` to judge in place of `"cellmentor_label"`, such as `"cellmentor_best_match"`.
    {key, ax, show}

    Returns
    -------
    The axes, unless the figure is shown.
    """
    if label_key is None:
        view = validation_view(query, predicted_key, key)
    else:
        view = confusion_view(query, label_key, predicted_key, key)
    rows, columns, counts = view.counts.index, view.counts.columns, view.counts.to_numpy()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    numbered = max(counts.shape) <= MOST_NUMBERED
    square = max(0.28, LETTER_INCHES * len(f"{counts.max():,}") + 0.04) if numbered else 0.14
    width = max(3, len(columns) * square, text_inches(view.headline) - 0.6)
    height = max(1.5, len(rows) * min(square, 0.28))
    ax = axes(ax, (width + text_inches(rows) + 1.3, height + text_inches(columns) + 0.75 + 0.15 * len(view.headline)))

    ax.set_xticks(range(len(columns)), columns)
    ax.set_yticks(range(len(rows)), rows)
    ax.tick_params(length=0)
    ax.set(xlabel=columns.name, ylabel=rows.name)
    ax.set_title("\n".join(view.headline), fontsize=9)
    shade(ax, shares, "Share of the row")
    ax.add_collection(_outline(view.is_related, linestyle=":", linewidth=0.8))
    ax.add_collection(_outline(view.is_right, linestyle="-", linewidth=0.5))
    if 0 < view.n_shared < len(rows):
        ax.axhline(view.n_shared - 0.5, color=MUTED, linestyle="--", linewidth=0.8)
    number(ax, counts, shares, 7)
    return finish(ax, show)


def _outline(is_marked: np.ndarray, *, linestyle: str, linewidth: float) -> LineCollection:
    """Trace the edges between the marked squares and the others."""
    padded = np.pad(is_marked, 1)
    tops = np.argwhere(np.diff(padded, axis=0))[:, ::-1] - (1.5, 0.5)
    sides = np.argwhere(np.diff(padded, axis=1))[:, ::-1] - (0.5, 1.5)
    edges = [*np.stack([tops, tops + np.array([1, 0])], axis=1), *np.stack([sides, sides + np.array([0, 1])], axis=1)]
    return LineCollection(edges, colors=MUTED, linestyles=linestyle, linewidths=linewidth, clip_on=False)
