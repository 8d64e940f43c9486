"""The plots of a fit: the path of its loss, and the spectrum behind its rank."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from .._arguments import chosen_key
from .._data import entries, slots
from .._data.access import in_memory
from .._data.entries import StoredModel
from .._nmf.rank import marchenko_pastur_density
from ._figure import ACCENT, CONTRAST, FAINT, INK, MUTED, equal_panels, finish, in_rows, styled

_TERM_TITLES = {
    "total": "Total",
    "reconstruction": "Reconstruction",
    "within_class": "Within types",
    "between_class": "Between types (subtracted)",
    "sparsity": "Sparsity",
    "overlap": "Overlap",
}
_EDGES_IN_HISTOGRAM = 1.5
_FEWEST_SHOWN = 20


def _model(source: AnnData | StoredModel, key: str | None) -> Mapping[str, Any]:
    is_query = isinstance(source, AnnData) and slots.projection(key or slots.MODEL) in source.uns
    if is_query and not entries.stored_keys(source, entries.MODEL):
        raise KeyError(
            "A projected query has no record of the fit. "
            "Pass the reference that `cms.tl.cellmentor` ran on, or the result of `cms.read_model(path)`."
        )
    return entries.find(source, entries.MODEL, key).content


def _rank_entry(source: AnnData | StoredModel, key: str | None) -> Mapping[str, Any]:
    uns = source.uns if isinstance(source, AnnData) else {slots.MODEL: _model(source, None)}
    estimates = {name: entry["rank"] if _has(entry, "W", "rank") else entry for name, entry in uns.items()}
    keys = sorted(name for name, entry in estimates.items() if _has(entry, "eigenvalues", "is_localised"))
    if not keys:
        raise KeyError(
            "No rank has been estimated here. Run `cms.pp.estimate_rank` first, "
            "or fit by `cms.tl.cellmentor` with `n_factors='estimate'`."
        )
    default = slots.RANK if slots.RANK in keys else slots.MODEL
    return in_memory(estimates[chosen_key(key if isinstance(source, AnnData) else None, keys, default, "rank")])


def _has(entry: object, *fields: str) -> bool:
    return isinstance(entry, Mapping) and all(field in entry for field in fields)


@styled
def loss_terms(
    adata: AnnData | StoredModel, *, key: str | None = None, ax: Axes | None = None, show: bool | None = None
) -> dict[str, Axes] | None:
    """Plot the loss and each of its weighted terms over the iterations. A term whose weight is zero is left out.

    If the total is still falling steeply at the end, fit again with a higher `n_iter`.

    Parameters
    ----------
    adata
        The AnnData that :func:`~cellmentor_sc.tl.cellmentor` ran on, or what :func:`~cellmentor_sc.read_model` returns.
    {key, panels, show}

    Returns
    -------
    The axes by their titles, unless the figure is shown.
    """
    loss = _model(adata, key)["loss"][list(_TERM_TITLES)].rename(columns=_TERM_TITLES)
    loss = loss.loc[:, loss.any()]
    n_columns = 2 if loss.shape[1] in {2, 4} else 3
    layout = in_rows(list(loss.columns), n_columns)
    drawn = equal_panels(ax, (2.8 * n_columns, 1.9 * len(layout)), layout)
    for place, (name, panel) in enumerate(drawn.items()):
        panel.plot(loss[name], color=ACCENT if place else INK, linewidth=1.4, marker="o", markersize=3, markevery=[-1])
        panel.set(title=name, xlabel="Iteration" if place >= len(drawn) - n_columns else "")
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        panel.yaxis.set(major_locator=MaxNLocator(4), major_formatter="{x:,.10g}")
    return finish(drawn, show)


@styled
def rank_spectrum(
    adata: AnnData | StoredModel, *, key: str | None = None, ax: Axes | None = None, show: bool | None = None
) -> dict[str, Axes] | None:
    """Plot the eigenvalues against the Marchenko-Pastur law, and mark those that the rank counts.

    The estimate can be trusted as far as the histogram follows the law, which is the spectrum of pure noise. The
    title has the model of the variance, and the Kolmogorov-Smirnov distance between the two.

    Parameters
    ----------
    adata
        Cells that :func:`~cellmentor_sc.pp.estimate_rank` has run on, or a model that estimated its own rank.
    key
        The `key_added` of the estimate or of the model. By default `"cellmentor_rank"`, or else the model's.
    {panels, show}

    Returns
    -------
    The axes `"noise"` and `"components"`, unless the figure is shown.
    """
    rank = _rank_entry(adata, key)
    drawn = equal_panels(ax, (7.4, 2.9), [["noise", "components"]])
    _draw_noise(drawn["noise"], rank["eigenvalues"], rank["edge"], rank["aspect_ratio"])
    drawn["noise"].set_title(f"{rank['variance_model'].capitalize()} variance, KS {rank['ks_distance']:.3f}")
    _draw_components(drawn["components"], rank["eigenvalues"], rank["edge"], rank["is_localised"])
    return finish(drawn, show)


def _draw_noise(ax: Axes, eigenvalues: np.ndarray, edge: float, aspect_ratio: float) -> None:
    n_bins = int(np.clip(1.5 * np.sqrt(len(eigenvalues)), 8, 60))
    counts, bin_edges = np.histogram(eigenvalues.clip(0), n_bins, (0, _EDGES_IN_HISTOGRAM * edge))
    density = counts / (len(eigenvalues) * np.diff(bin_edges))
    ax.stairs(density, bin_edges, fill=True, color=FAINT, label="Eigenvalues")
    places = np.linspace((1 - np.sqrt(aspect_ratio)) ** 2, edge, 400)
    law = marchenko_pastur_density(places, aspect_ratio)
    ax.plot(places, law, color=INK, linewidth=1.2, label="Marchenko-Pastur law")
    ax.axvline(edge, ymax=0.6, color=MUTED, linestyle="--", linewidth=0.8, label="Edge of the noise")
    # For a square matrix the law has no bound at zero, so the bars set the height.
    ax.set(xlim=bin_edges[[0, -1]], ylim=(0, 1.3 * density.max()), xlabel="Eigenvalue", ylabel="Density")
    ax.legend(loc="upper right")


def _draw_components(ax: Axes, eigenvalues: np.ndarray, edge: float, is_counted: np.ndarray) -> None:
    is_above = eigenvalues > edge
    numbers = np.arange(1, len(is_above) + 1)
    is_shown = (numbers <= max(_FEWEST_SHOWN, 1.5 * is_above.sum())) & (eigenvalues > edge / 10)
    kinds = {
        "Counted": (is_counted, ACCENT),
        "Spread over all genes": (is_above & ~is_counted, CONTRAST),
        "Noise": (~is_above & is_shown, MUTED),
    }
    for name, (members, color) in kinds.items():
        if members.any():
            ax.scatter(numbers[members], eigenvalues[members], s=12, color=color, linewidths=0, label=name)
    ax.axhline(edge, color=MUTED, linestyle="--", linewidth=0.8)
    ax.set(yscale="log", xlabel="Component", ylabel="Eigenvalue", title=f"Rank {is_counted.sum()}")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=NullFormatter())
    ax.legend(loc="upper right", handletextpad=0.2)
