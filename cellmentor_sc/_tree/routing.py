"""Sending rows down a tree."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .divider import certainty
from .tree import Node, Split, Tree

NOWHERE = -1


@dataclass(frozen=True)
class Placement:
    """The id of each row's leaf, and the row's certainty at the least certain split above it."""

    leaves: np.ndarray
    certainty: np.ndarray


def place(tree: Tree, margins: Callable[[Split, np.ndarray], np.ndarray], known: np.ndarray) -> Placement:
    """Send each row to the node whose id is `known`, and on from there by the rules.

    `margins(split, members)` gives the signed distances of some rows from the line of a split.
    """
    leaves, sure = np.empty(len(known), dtype=int), np.ones(len(known))
    pending = [(tree.root, np.arange(len(known)))]
    while pending:
        node, members = pending.pop()
        if node.split is None:
            leaves[members] = node.id
            continue
        distances = margins(node.split, members)
        to_first, to_second = (below(child, known[members]) for child in node.children)
        first = to_first | (~to_second & (distances > 0))
        here = certainty(np.where(first, distances, -distances), node.split.spread)
        sure[members] = np.minimum(sure[members], here)
        pending += zip(node.children, (members[first], members[~first]), strict=True)
    return Placement(leaves, sure)


def below(node: Node, ids: np.ndarray) -> np.ndarray:
    """Mark the ids of this node and of those below it."""
    return np.isin(ids, [other.id for other in node.walk()])


def carry_over(ids: np.ndarray, old: Tree, new: Tree) -> np.ndarray:
    """Replace each id of a node of `old` by that of its nearest ancestor in `new`."""
    kept = {node.id for node in new.root.walk()}
    carried = ids.copy()
    for node in old.root.walk():
        if node.id not in kept:
            carried[ids == node.id] = next(above.id for above in node.lineage() if above.id in kept)
    return carried
