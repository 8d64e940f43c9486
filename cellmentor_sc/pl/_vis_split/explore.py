"""The four views, linked."""

from __future__ import annotations

from typing import TYPE_CHECKING

from anndata import AnnData

from ..._arguments import shared_parameters

if TYPE_CHECKING:
    from anywidget import AnyWidget


@shared_parameters
def explore(adata: AnnData, *, key: str | None = None) -> AnyWidget:
    """Grow and review a tree with the mouse, in a Jupyter notebook.

    Each gesture changes `adata` at once, through :func:`~cellmentor_sc.tl.split_node` and its relatives,
    and each such call from Python shows in the widget.

    Parameters
    ----------
    {tree_adata, tree_key}

    Returns
    -------
    The widget, which shows when it is the last value of a cell. Its `code` holds the calls that replay the tree,
    and its `selection` the names of the selected features. It does not keep a deleted `adata` in memory.
    """
    # Loading IPython and the widget machinery is left to those who use them.
    from ..._widget.explorer import Explorer

    return Explorer(adata, key)
