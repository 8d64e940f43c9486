"""Sending rows down a tree."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from .divider import Divider, certainty
from .pca import ProbabilisticPCA
from .rows import Rows
from .tree import Node, Tree

# Gives the signed distances from a line of the rows at some positions.
Margins: TypeAlias = Callable[[Divider, np.ndarray], np.ndarray]


def margins_of(rows: Rows, measured: np.ndarray, ppca: ProbabilisticPCA) -> Margins:
    """Return the margins of some rows, whose missing features are predicted from the `measured` ones."""

    def margins(divider: Divider, members: np.ndarray) -> np.ndarray:
        weights, offset = divider.on_all_features(len(measured))
        return rows.project(members, ppca.without_missing(weights, measured)) - offset

    return margins


def route(tree: Tree, margins: Margins, nodes: np.ndarray) -> np.ndarray:
    """Return the id of each row's leaf, by the rules from the node whose id it has in `nodes`. The root's is 0."""
    leaves, occupied = nodes.copy(), set(np.flatnonzero(np.bincount(nodes)).tolist())
    for node in tree.root.walk():
        if node.split is not None and node.id in occupied and len(members := np.flatnonzero(leaves == node.id)):
            first, second = (child.id for child in node.children)
            leaves[members] = np.where(margins(node.split.divider, members) > 0, first, second)
            occupied |= {first, second}
    return leaves


def certainties(tree: Tree, margins: Margins, leaves: np.ndarray) -> np.ndarray:
    """Return each row's certainty at the least certain split above its leaf, or NaN if there is no split."""
    sure = np.full(len(leaves), np.nan)
    pending = [(tree.root, np.arange(len(leaves)))]
    while pending:
        node, members = pending.pop()
        if node.split is not None and len(members):
            distances, first = margins(node.split.divider, members), below(node.children[0], leaves[members])
            here = certainty(np.where(first, distances, -distances), node.split.spread)
            sure[members] = np.fmin(sure[members], here)
            pending += zip(node.children, (members[first], members[~first]), strict=True)
    return sure


def place(tree: Tree, margins: Margins, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the leaves and the certainties of new rows, with each margin worked out once."""
    known: dict[int, np.ndarray] = {}

    def once(divider: Divider, members: np.ndarray) -> np.ndarray:
        if id(divider) not in known:
            known[id(divider)] = margins(divider, members)
        return known[id(divider)]

    leaves = route(tree, once, np.full(n_rows, tree.root.id))
    return leaves, certainties(tree, once, leaves)


def below(node: Node, ids: np.ndarray) -> np.ndarray:
    """Mark the ids of this node and of those below it."""
    return np.isin(ids, [other.id for other in node.walk()])


def carry_over(ids: np.ndarray, old: Tree, new: Tree) -> np.ndarray:
    """Replace each id of a node of `old` by that of its nearest ancestor in `new`."""
    kept = {node.id for node in new.nodes.values()}
    carried = ids.copy()
    for node in old.nodes.values():
        if node.id not in kept:
            carried[ids == node.id] = next(above.id for above in node.lineage() if above.id in kept)
    return carried
