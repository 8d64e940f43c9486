"""Given labels against projected ones."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from .._io import slots
from .._io.access import check_adata
from .._io.labels import read_labels
from .._io.model.results import read_projection
from .._messages import counted
from .._nmf.classes import Classes
from ._figure import LETTER_INCHES, MUTED, axes, finish, styled, text_inches
from ._table import MOST_NUMBERED, number, shade

_SQUARE = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])


@dataclass(frozen=True)
class ConfusionView:
    """Given labels x projected labels. The first `n_shared` of each are the same types, in the same order."""

    counts: pd.DataFrame
    n_shared: int
    n_foreign: int
    n_unlabelled: int

    @property
    def headline(self) -> str:
        """State the accuracy, and what became of the cells that it does not count."""
        shared, foreign = self.counts.iloc[: self.n_shared].to_numpy(), self.counts.iloc[self.n_shared :]
        lines = []
        if self.n_shared:
            lines.append(f"{shared.trace() / shared.sum():.1%} of {counted(shared.sum(), 'cell')} get their own label")
        if self.n_foreign:
            share = foreign[slots.UNKNOWN].sum() / self.n_foreign
            lines.append(f"Labels that the reference lacks: {counted(self.n_foreign, 'cell')}, {share:.0%} Unknown")
        if self.n_unlabelled:
            lines.append(f"Left out, with no given label: {counted(self.n_unlabelled, 'cell')}")
        return "\n".join(lines)


def confusion_view(query: AnnData, label_key: str, predicted_key: str | None, key: str | None) -> ConfusionView:
    """Count the cells of each pair of labels, which are matched by name."""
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

    types = dict.fromkeys([*projection.classes, *predicted.names])
    shared = [name for name in types if name in counts.index]
    foreign = [name for name in given.names if name not in types]
    others = [name for name in predicted.names if name not in counts.index and counts[name].any()]
    counts = counts.reindex(index=shared + foreign, columns=[*shared, *others, slots.UNKNOWN], fill_value=0)
    return ConfusionView(counts, len(shared), int(counts.loc[foreign].to_numpy().sum()), int((~labelled).sum()))


@styled
def confusion(
    query: AnnData,
    label_key: str,
    *,
    predicted_key: str | None = None,
    key: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Plot the labels that a query came with against those that the model gave it.

    Labels are matched by name, and the squares where they agree are outlined. Labels that the reference lacks stand
    below a dashed line. The title has the accuracy on all other cells, with `"Unknown"` counted as wrong. A square is
    shaded by its share of its row, and has its count if there are at most 30 rows and columns.

    For labels that are spelled in another way than the reference's, see :func:`compare_groups`.

    Parameters
    ----------
    query
        Cells that :func:`~cellmentor_sc.tl.project` has labelled.
    label_key
        The column of `obs` with the given labels. Cells with a gap or `"Unknown"` there are left out.
    predicted_key
        The column of `obs` to judge in place of `"cellmentor_label"`, such as `"cellmentor_best_match"`.
    key
        The `key_added` of the projection, if there are several.
    ax
        Axes to draw in.
    show
        Whether to show the figure.

    Returns
    -------
    The axes, unless the figure is shown.
    """
    view = confusion_view(query, label_key, predicted_key, key)
    rows, columns, counts = view.counts.index, view.counts.columns, view.counts.to_numpy()
    shares = counts / counts.sum(axis=1, keepdims=True)
    numbered = max(counts.shape) <= MOST_NUMBERED
    square = max(0.28, LETTER_INCHES * len(f"{counts.max():,}") + 0.04) if numbered else 0.14
    width, height = max(3, len(columns) * square), max(1.5, len(rows) * min(square, 0.28))
    ax = axes(ax, (width + text_inches(rows) + 1.3, height + text_inches(columns) + 0.9))

    ax.set_xticks(range(len(columns)), columns)
    ax.set_yticks(range(len(rows)), rows)
    ax.tick_params(length=0)
    ax.set(xlabel=predicted_key or "Projected label", ylabel=label_key)
    ax.set_title(view.headline, fontsize=9)
    shade(ax, shares, "Share of the row")
    diagonal = [_SQUARE + place for place in range(view.n_shared)]
    ax.add_collection(PolyCollection(diagonal, facecolors="none", edgecolors=MUTED, linewidths=0.5, clip_on=False))
    if view.n_shared and view.n_foreign:
        ax.axhline(view.n_shared - 0.5, color=MUTED, linestyle="--", linewidth=0.8)
    number(ax, counts, shares, 7)
    return finish(ax, show)
