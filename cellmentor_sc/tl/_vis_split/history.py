"""Pruning, renaming, and going back and forth in a tree's history."""

from __future__ import annotations

from anndata import AnnData

from ..._docs import shared_parameters
from ..._tree.adata.open import OpenTree
from ..._tree.tree import Prune, Rename, Step


@shared_parameters
def prune_node(adata: AnnData, node: str, *, key: str | None = None, copy: bool = False) -> AnnData | None:
    """Remove every split at and below a node, which becomes a leaf again.

    Parameters
    ----------
    {tree_adata}
    node
        The name of an inner node.
    {tree_key}
    {copy}

    Returns
    -------
    {tree_updates}
    """
    return _edit(adata, key, Prune(node), copy=copy)


@shared_parameters
def rename_node(adata: AnnData, node: str, name: str, *, key: str | None = None, copy: bool = False) -> AnnData | None:
    """Give a node another name.

    Parameters
    ----------
    {tree_adata}
    node
        The name of a leaf or of an inner node.
    name
        Any text that no other node has.
    {tree_key}
    {copy}

    Returns
    -------
    {tree_updates}
    """
    return _edit(adata, key, Rename(node, name), copy=copy)


@shared_parameters
def undo(adata: AnnData, *, key: str | None = None, copy: bool = False) -> AnnData | None:
    """Take back the last split, prune, rename or new start. The history is stored, so it survives saving.

    Parameters
    ----------
    {tree_adata}
    {tree_key}
    {copy}

    Returns
    -------
    {tree_updates}
    """
    opened = OpenTree.to_change(adata, key, copy=copy)
    if opened.tree.position == 0 and opened.can_undo:
        return opened.across_start(back=True).save(copy=copy)
    opened.change(opened.tree.undone())
    return opened.save(copy=copy)


@shared_parameters
def redo(adata: AnnData, *, key: str | None = None, copy: bool = False) -> AnnData | None:
    """Make the step that was last undone again. Any new step ends what can be redone.

    Parameters
    ----------
    {tree_adata}
    {tree_key}
    {copy}

    Returns
    -------
    {tree_updates}
    """
    opened = OpenTree.to_change(adata, key, copy=copy)
    if opened.tree.position == len(opened.tree.steps) and opened.can_redo:
        return opened.across_start(back=False).save(copy=copy)
    opened.change(opened.tree.redone())
    return opened.save(copy=copy)


def _edit(adata: AnnData, key: str | None, step: Step, *, copy: bool) -> AnnData | None:
    opened = OpenTree.to_change(adata, key, copy=copy)
    opened.change(opened.tree.after(step))
    return opened.save(copy=copy)
