"""The types of several studies, side by side."""

from __future__ import annotations

from itertools import groupby

import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from .._arguments import Matrix
from .._transfer.adata.links import StudyTypes, find_links, follow_links, read_study_types
from ._figure import INK, axes, finish, legend, styled, text_inches

_COLORS = {"linked": "#c6dbef", "contains others": "#fdd9b5", "no link": "#ececec"}


@styled
def label_links(
    adata: AnnData | pd.DataFrame,
    label_key: str | None = None,
    study_key: str | None = None,
    links: pd.DataFrame | None = None,
    *,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Plot a row for each finest type, with its name in each study. A type that contains others spans their rows.

    Parameters
    ----------
    adata
        The studies. Or only a table of links, which leaves out the types that have none.
    label_key, study_key, links
        As in :func:`~cellmentor_sc.tl.harmonize_labels`.
    {ax, show}

    Returns
    -------
    The axes, unless the figure is shown.
    """
    if isinstance(adata, pd.DataFrame):
        types, links = StudyTypes.named_in(adata), adata
        if not types.names:
            raise ValueError("The table has no links to plot. Pass the studies, to see their types all the same.")
    elif label_key is None or study_key is None:
        raise TypeError("Pass `label_key` and `study_key` with the studies, or only a table of links.")
    else:
        types = read_study_types(adata, label_key, study_key)
        links = find_links(adata, types, Matrix(), None, 0) if links is None else links
    nesting, studies = follow_links(links, types), types.studies.names
    paths = nesting.paths()
    wide = {group for path in paths for group in path[:-1]}
    rows = nesting.holders[[path[-1] for path in sorted(set(map(tuple, paths))) if path[-1] not in wide]]

    width = text_inches([*studies, *(label for _, label in types.names)]) + 0.3
    ax = axes(ax, (max(width * len(studies), 3.6), 0.22 * len(rows) + 0.8))
    for column, holders in enumerate(rows.T):
        for holder, run in groupby(range(len(rows)), holders.__getitem__):
            if holder >= 0:
                top, *rest = run
                is_alone = (rows[top] >= 0).sum() == 1
                color = _COLORS["contains others" if paths[holder][-1] in wide else "no link" if is_alone else "linked"]
                ax.add_patch(Rectangle((column - 0.5, top), 1, len(rest) + 1, facecolor=color, edgecolor="w", lw=1.5))
                middle = top + (len(rest) + 1) / 2
                ax.text(column, middle, types.names[holder][1], ha="center", va="center", size=8, color=INK)
    ax.set(xlim=(-0.5, len(studies) - 0.5), ylim=(len(rows), 0), yticks=[])
    ax.set_xticks(range(len(studies)), studies, weight="bold")
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.spines[:].set_visible(False)
    legend(ax, _COLORS, marker="s", loc="upper center", bbox_to_anchor=(0.5, 0), ncols=len(_COLORS))
    return finish(ax, show)
