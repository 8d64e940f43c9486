"""Pruning, renaming, and going back and forth in a tree's history."""

from __future__ import annotations

from collections.abc import Callable

from anndata import AnnData

from ..._tree.tree import Prune, Rename, Tree
from ._open import OpenTree


def prune_node(adata: AnnData, node: str, *, key: str | None = None, copy: bool = False) -> AnnData | None:
    """Remove every split at and below a node, which becomes a leaf again.

    Parameters
    ----------
    adata
        Holds a tree from :func:`vis_split`.
    node
        The name of an inner node.
    key
        The tree's key, if there are several.
    copy
        Return a changed copy instead of changing `adata`.

    Returns
    -------
    The copy if `copy`, and else `None`. Updates `uns["vis_split"]`, `uns["vis_split_colors"]` (leaves),
    `obs["vis_split"]` (rows) and `obs["vis_split_certainty"]` (rows).
    """
    return _edit(adata, key, lambda tree: tree.after(Prune(node)), copy=copy)


def rename_node(adata: AnnData, node: str, name: str, *, key: str | None = None, copy: bool = False) -> AnnData | None:
    """Give a node another name.

    Parameters
    ----------
    adata
        Holds a tree from :func:`vis_split`.
    node
        The name of a leaf or of an inner node.
    name
        Any text that no other node has.
    key
        The tree's key, if there are several.
    copy
        Return a changed copy instead of changing `adata`.

    Returns
    -------
    The copy if `copy`, and else `None`. Updates `uns["vis_split"]`, `uns["vis_split_colors"]` (leaves),
    `obs["vis_split"]` (rows) and `obs["vis_split_certainty"]` (rows).
    """
    return _edit(adata, key, lambda tree: tree.after(Rename(node, name)), copy=copy)


def undo(adata: AnnData, *, key: str | None = None, copy: bool = False) -> AnnData | None:
    """Take back the last split, prune or rename. The history is stored in the tree, so it survives saving.

    Parameters
    ----------
    adata
        Holds a tree from :func:`vis_split`.
    key
        The tree's key, if there are several.
    copy
        Return a changed copy instead of changing `adata`.

    Returns
    -------
    The copy if `copy`, and else `None`. Updates `uns["vis_split"]`, `uns["vis_split_colors"]` (leaves),
    `obs["vis_split"]` (rows) and `obs["vis_split_certainty"]` (rows).
    """
    return _edit(adata, key, Tree.undone, copy=copy)


def redo(adata: AnnData, *, key: str | None = None, copy: bool = False) -> AnnData | None:
    """Make the step that was last undone again. Any new step ends what can be redone.

    Parameters
    ----------
    adata
        Holds a tree from :func:`vis_split`.
    key
        The tree's key, if there are several.
    copy
        Return a changed copy instead of changing `adata`.

    Returns
    -------
    The copy if `copy`, and else `None`. Updates `uns["vis_split"]`, `uns["vis_split_colors"]` (leaves),
    `obs["vis_split"]` (rows) and `obs["vis_split_certainty"]` (rows).
    """
    return _edit(adata, key, Tree.redone, copy=copy)


def _edit(adata: AnnData, key: str | None, edit: Callable[[Tree], Tree], *, copy: bool) -> AnnData | None:
    opened = OpenTree.to_change(adata, key, copy=copy)
    opened.change(edit(opened.tree))
    return opened.save(copy=copy)
