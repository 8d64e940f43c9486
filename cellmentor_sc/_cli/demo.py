"""`cellmentor demo`: label real pancreas cells, print the accuracy and save a figure."""

from pathlib import Path

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import datasets, get, pl, tl
from .._data import slots
from .._data.colors import category_colors
from .._messages import transcribed
from .._store.drafts import destination, draft_of
from ..datasets._pancreas import reference_umap
from ..pl._figure import legend, styled

_TRUTH = "cell_type"
_LABEL = slots.label(slots.MODEL)


def demonstrate(output: Path) -> None:
    """Learn the types of one donor, and label three others."""
    figure = Figure(figsize=(14, 4.6), layout="constrained")
    target = destination(output, *(f".{kind}" for kind in figure.canvas.get_supported_filetypes()))
    reference, query = datasets.pancreas()
    print("Human pancreas, from Baron et al. 2016")
    print(f"  Reference   {reference.n_obs:,} cells of {reference.obs[_TRUTH].nunique()} types, from one donor")
    print(f"  Query       {query.n_obs:,} cells from {query.obs['batch'].nunique()} other donors", flush=True)
    # The reference's two T cells draw a note that is meant for someone who could add more.
    with transcribed(quiet=True):
        tl.cellmentor(reference, _TRUTH)
        tl.project(query, reference)
    _print_accuracy(query)

    reference.obsm["X_umap"] = reference_umap()
    tl.project_embedding(query, reference)
    _draw(figure, reference, query)
    with draft_of(target) as draft:
        figure.savefig(draft, dpi=130)
    print(f"Saved {output}")


def _print_accuracy(query: AnnData) -> None:
    truth, label, best = (query.obs[name].to_numpy(str) for name in (_TRUTH, _LABEL, slots.best_match(slots.MODEL)))
    right, unknown = np.mean(label == truth), np.mean(label == slots.UNKNOWN)
    print("The query's labels, against the authors' own")
    print(f"  Accuracy    {right:.1%}, with {unknown:.1%} left Unknown and {1 - right - unknown:.1%} wrong")
    print(f"  Best match  {np.mean(best == truth):.1%} right, if no cell is left Unknown")


@styled
def _draw(figure: Figure, reference: AnnData, query: AnnData) -> None:
    thirds = figure.add_gridspec(1, 3, width_ratios=[0.78, 1.08, 1.08])
    umap, confusion, factors = (figure.add_subfigure(thirds[at]).add_subplot() for at in range(3))
    _draw_umap(umap, reference, query)
    pl.confusion(query, _TRUTH, ax=confusion, show=False)
    confusion.set(xlabel="Projected label", ylabel="Authors' label")
    confusion.set_title(confusion.get_title("left"), fontsize=10)
    _draw_factors(factors, reference)


def _draw_factors(ax: Axes, reference: AnnData) -> None:
    pl.factors_by_type(reference, n_per_type=1, ax=ax, show=False)
    genes = get.factor_genes(reference, n_genes=3).groupby("source")["target"].agg(" ".join)
    ax.set_yticks(ax.get_yticks(), [genes[label.get_text()] for label in ax.get_yticklabels()])
    ax.set(title="Each type's factor, by its top genes", xlabel="Type in the reference")
    ax.set_title("", loc="right")


def _draw_umap(ax: Axes, reference: AnnData, query: AnnData) -> None:
    labels, colors = query.obs[_LABEL], category_colors(query, _LABEL)
    islands, places = reference.obsm["X_umap"], query.obsm["X_umap"]
    ax.scatter(islands[:, 0], islands[:, 1], c="0.92", s=40, linewidths=0)
    ax.scatter(places[:, 0], places[:, 1], c=[colors[name] for name in labels], s=7, linewidths=0)
    ax.set(title="The query's labels, on the reference's UMAP")
    ax.set_axis_off()
    used = {name: colors[name] for name in labels.cat.remove_unused_categories().cat.categories}
    legend(ax, used, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, columnspacing=0.6)
