"""A tree as tables: its nodes, a node's PCA, and the features that tell a split's sides apart."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..tree import Node, Split
from .code import line_points
from .open import OpenTree

_EFFECT_COLUMNS = ["node", "feature", "higher_in", "difference", "cohens_d"]


@dataclass(frozen=True)
class NodePCA:
    """The principal components of one node.

    Attributes
    ----------
    scores
        The node's rows x PCs, in the order of `adata`.
    loadings
        Features x PCs. The largest loading of each PC is positive.
    variance_ratio
        Each PC's share of the variance within the node.
    rows
        The position in `adata` of each row of `scores`.
    """

    scores: np.ndarray = field(repr=False)
    loadings: pd.DataFrame = field(repr=False)
    variance_ratio: np.ndarray
    rows: np.ndarray = field(repr=False)


def pca_tables(opened: OpenTree, node: str, features: Sequence[str] | None) -> NodePCA:
    """Return copies, since the PCA itself is remembered."""
    found = opened.tree.node(node)
    pca = opened.pca(found, features)
    names = [f"PC{number + 1}" for number in range(pca.count)]
    loadings = pd.DataFrame(pca.loadings, index=opened.space.features[pca.features], columns=names, copy=True)
    return NodePCA(pca.scores.copy(), loadings, pca.variance_ratio, opened.members(found))


def node_table(opened: OpenTree) -> pd.DataFrame:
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


def effect_table(opened: OpenTree, node: str | None) -> pd.DataFrame:
    """Return a row for each important feature of one node's split, or of all splits."""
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
    return pd.DataFrame(dict(zip(_EFFECT_COLUMNS, columns, strict=True)))
