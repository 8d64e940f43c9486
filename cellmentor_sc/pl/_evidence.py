"""The genes for and against each label, with a row for each group of cells."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from .._arguments import Matrix, Values, whole_number
from .._data import slots
from .._messages import counted
from .._transfer.adata.evidence import Groups, read_evidence
from .._transfer.evidence import KINDS
from ..datasets._models import AnyModel, find_model
from ._figure import ACCENT, FAINT, INK, MUTED, equal_panels, finish, legend, styled, text_inches

_MOST_GENES = 20
_TITLES = {"supports": "Supports the label", "missing": "Missing markers", "unexpected": "Unexpected genes"}
_BARS = {
    "query_mean": ("Your cells", ACCENT),
    "reference_mean": ("Its type in the reference", "#555555"),
    "runner_up_mean": ("The runner-up", "#bdbdbd"),
}
# As shares of the place of one gene.
_BAR_LENGTH, _BAR_HEIGHT = 0.86, 0.13
_ROW_INCHES = 0.4


@styled
def evidence(
    query: AnnData,
    model: AnyModel,
    groupby: str | None = None,
    *,
    groups: Groups | None = None,
    n_genes: int = 4,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    values: Values | None = None,
    key: str | None = None,
    n_jobs: int | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> dict[str, Axes] | None:
    """Plot the genes that speak for and against the label of each cluster.

    A row has the strongest genes of :func:`~cellmentor_sc.get.evidence`. Under each gene, bars show its mean log value
    in your cells and in the reference's cells of that label, and for a supporting gene in those of the runner-up.

    Parameters
    ----------
    {evidence}
    n_genes
        The most genes of each kind for each group, up to 20.
    {matrix_again, key, n_jobs, panels, show}

    Returns
    -------
    The axes `"supports"`, `"missing"` and `"unexpected"`, unless the figure is shown.
    """
    whole_number("n_genes", n_genes, most=_MOST_GENES)
    matrix = Matrix(layer, use_raw, gene_symbols, values)
    model = model if isinstance(model, AnnData) else find_model(model)
    found = read_evidence(query, model, groupby, groups, n_genes, matrix, key, n_jobs)
    names = [_row_name(*group) for group in found.groups.itertuples()]
    panel_inches = max(1.7, n_genes * (0.08 + text_inches(["HLA-DRA", *found.genes["gene"]])))
    width = text_inches("\n".join(names).splitlines()) + len(KINDS) * panel_inches + 0.7
    drawn = equal_panels(ax, (width, len(names) * _ROW_INCHES + 1.1), [KINDS])

    means = found.genes[list(_BARS)].fillna(0).to_numpy(float)
    longest = max(int(np.ceil(means.max(initial=0))), 1)
    for kind, panel in drawn.items():
        _draw_genes(
            panel, found.genes[found.genes["kind"] == kind], list(_BARS)[: 3 if kind == KINDS[0] else 2], longest
        )
        panel.hlines(np.arange(len(names)) - 0.5, 0, n_genes, color=FAINT, linewidth=0.6, clip_on=False)
        panel.set(xlim=(0, n_genes), ylim=(len(names) - 0.5, -0.5), yticks=[])
        panel.set_xticks([0, _BAR_LENGTH], ["0", str(longest)])
        panel.set_title(_TITLES[kind], loc="left", fontsize=9)
        panel.spines["left"].set_visible(False)
        panel.spines["bottom"].set_bounds(0, _BAR_LENGTH)

    first, last = drawn[KINDS[0]], drawn[KINDS[-1]]
    first.set_yticks(range(len(names)), names)
    first.tick_params(axis="y", length=0, pad=6)
    first.set_ylabel(str(found.groups.index.name))
    first.set_xlabel("Mean log expression", loc="left", color=MUTED, fontsize=8)
    for label, is_known in zip(first.get_yticklabels(), found.groups["is_known"], strict=True):
        label.set_fontstyle("normal" if is_known else "italic")
    # The key is wider than its panel, and stands in the room that the first one's axis label has made.
    place = {"loc": "upper right", "bbox_to_anchor": (1, 0), "borderaxespad": 1.9, "ncols": len(_BARS)}
    legend(last, dict(_BARS.values()), marker="s", columnspacing=0.8, **place).set_in_layout(False)
    return finish(drawn, show)


def _row_name(name: str, size: int, is_known: bool, rival: str, lineage: str, match: str) -> str:
    label = match if is_known else slots.UNKNOWN
    detail = f"vs {rival}" * bool(rival) if is_known else f"nearest {match}" * bool(match)
    heading = name if name == label else f"{name}: {label}"
    heading += f" ({lineage})" * bool(lineage and not is_known)
    return f"{heading}\n" + ", ".join(filter(None, [counted(size, "cell"), detail]))


def _draw_genes(ax: Axes, genes: pd.DataFrame, bars: list[str], longest: float) -> None:
    rows, places = genes["group"].cat.codes.to_numpy(), genes.groupby("group", observed=True).cumcount().to_numpy()
    for row, place, gene in zip(rows, places, genes["gene"], strict=True):
        ax.text(place, row - 0.1, gene, color=INK, fontsize=7.5, in_layout=False)
    for at, column in enumerate(bars):
        ends, tops = places + _BAR_LENGTH * genes[column].to_numpy(float) / longest, rows - 0.02 + at * _BAR_HEIGHT
        bottoms = tops + 0.85 * _BAR_HEIGHT
        corners = np.array([(places, tops), (ends, tops), (ends, bottoms), (places, bottoms)]).transpose(2, 0, 1)
        # The edge leaves a mark where a bar has no length.
        ax.add_collection(PolyCollection(list(corners), color=_BARS[column][1], linewidths=0.4, clip_on=False))
