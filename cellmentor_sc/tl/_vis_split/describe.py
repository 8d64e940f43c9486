"""A tree in words: a table of its nodes, and the calls that make it again."""

from __future__ import annotations

import pandas as pd
from anndata import AnnData

from ..._docs import shared_parameters
from ..._tree.adata.application import tree_to_show
from ..._tree.adata.code import line_points, replay
from ..._tree.adata.open import OpenTree


@shared_parameters
def tree_nodes(adata: AnnData, *, key: str | None = None) -> pd.DataFrame:
    """List the nodes of a tree, with each split's important features.

    Parameters
    ----------
    {shown_tree}
    {tree_key}

    Returns
    -------
    A row for each node, by name: its `parent`, `depth`, `size` and `is_leaf`. An inner node also has the `components`
    and the `line` of its split, and its `important_features`, the most different first.
    :func:`~cellmentor_sc.get.important_features` has their effect sizes. Nothing is written.
    """
    opened = tree_to_show(adata, key)
    records = {
        node.name: {
            "parent": node.parent and node.parent.name,
            "depth": node.depth,
            "size": len(opened.members(node)),
            "is_leaf": node.split is None,
            "components": node.split and tuple(node.split.divider.components.tolist()),
            "line": node.split and line_points(node.split),
            "important_features": [] if node.split is None else list(node.split.important),
        }
        for node in opened.tree.root.walk()
    }
    return pd.DataFrame(list(records.values()), index=pd.Index(list(records), name="node"))


@shared_parameters
def tree_code(adata: AnnData, *, key: str | None = None) -> str:
    """Write the Python calls that make the tree again on the same data.

    Parameters
    ----------
    {tree_adata}
    {tree_key}

    Returns
    -------
    Code that acts on a variable `adata`. Steps that were undone are left out. Nothing is written.
    """
    return replay(OpenTree.find(adata, key))
