"""The features that tell the sides of a tree's splits apart."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData

from .._docs import shared_parameters
from .._tree.adata.application import tree_to_show
from .._tree.adata.open import OpenTree
from .._tree.tree import Node, Split

_COLUMNS = ["node", "feature", "higher_in", "difference", "cohens_d"]


@shared_parameters
def important_features(adata: AnnData, node: str | None = None, *, key: str | None = None) -> pd.DataFrame:
    """List the important features of each split, with their effect sizes in these rows.

    Parameters
    ----------
    {shown_tree}
    node
        The name of an inner node. By default, all.
    {tree_key}

    Returns
    -------
    A row for each `node` and `feature`, the most different in the first cohort first. `higher_in` names the side on
    which it was higher there. `difference` is that side's mean minus the other's, on the first cohort's log scale and
    with outliers clipped, and `cohens_d` is the same in pooled standard deviations. In a validation cohort, both are
    negative if the direction is reversed, and missing for a feature that was not measured. There are no p-values,
    because these very features drew the line.
    """
    opened = tree_to_show(adata, key)
    nodes = list(opened.tree.root.walk()) if node is None else [opened.tree.node(node)]
    tables = [_effects(opened, each, each.split) for each in nodes if each.split is not None]
    if not tables:
        raise ValueError(f"{nodes[0].name!r} is a leaf, so it has no important features. Choose a node that is split.")
    return pd.concat(tables, ignore_index=True)


def _effects(opened: OpenTree, node: Node, split: Split) -> pd.DataFrame:
    positions, sides = opened.feature_index.get_indexer(split.important), [*map(opened.members, node.children)]
    difference, spread = np.full((2, len(positions)), np.nan)
    if all(map(len, sides)):
        first, second = (opened.rows.means(side)[positions] for side in sides)
        squares = sum(len(side) * opened.rows.variances(side)[positions] for side in sides)
        difference = np.where(split.higher_on_first, first - second, second - first)
        difference[~opened.loaded.measured[positions]] = np.nan
        spread = np.where(squares > 1e-9, np.sqrt(squares / max(sum(map(len, sides)) - 2, 1)), np.nan)
    higher_in = np.where(split.higher_on_first, *(child.name for child in node.children))
    columns = [node.name, split.important, higher_in, difference * opened.space.scaling.spread, difference / spread]
    return pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True)))
