"""The terms of the objective, over the iterations."""

from __future__ import annotations

from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..._io.stored import StoredModel
from ..._views.fit import loss_view
from .._figure import INK, finish, styled
from .parts import ACCENT, equal_panels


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
    key
        The `key_added` of the model, if there are several.
    ax
        Axes, whose place the panels take.
    show
        Whether to show the figure.

    Returns
    -------
    The axes by their titles, unless the figure is shown.
    """
    loss = loss_view(adata, key)
    n_columns = 2 if loss.shape[1] in {2, 4} else 3
    names = [*loss.columns, *"." * (-loss.shape[1] % n_columns)]
    layout = [names[start : start + n_columns] for start in range(0, len(names), n_columns)]
    drawn = equal_panels(ax, (2.8 * n_columns, 1.9 * len(layout)), layout)
    for place, (name, panel) in enumerate(drawn.items()):
        panel.plot(loss[name], color=ACCENT if place else INK, linewidth=1.4, marker="o", markersize=3, markevery=[-1])
        panel.set(title=name, xlabel="Iteration" if place >= len(drawn) - n_columns else "")
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        panel.yaxis.set(major_locator=MaxNLocator(4), major_formatter="{x:,.10g}")
    return finish(drawn, show)
