"""What the PCA view is set to, and the stamps by which a gesture says what the user saw."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._tree.adata.open import OpenTree, digest
from .._tree.routing import below
from .._tree.tree import Node


@dataclass(frozen=True)
class Focus:
    """A node and a plane. `lineage` holds the ids of the node and of its ancestors, in case it is removed."""

    lineage: tuple[int, ...]
    components: tuple[int, int] = (1, 2)
    features: tuple[str, ...] | None = None

    @classmethod
    def on(cls, opened: OpenTree, node: Node) -> Focus:
        """Show a leaf on its first two PCs, and an inner node as it was split."""
        lineage = tuple(above.id for above in node.lineage())
        if node.split is None:
            return cls(lineage)
        made, names = node.split.divider, opened.space.features
        features = tuple(names[made.features]) if len(made.features) < len(names) else None
        return cls(lineage, tuple(made.components.tolist()), features)

    def node(self, opened: OpenTree) -> Node:
        """Return the node or, if it is gone, its nearest ancestor."""
        nodes = {node.id: node for node in opened.tree.root.walk()}
        return next((nodes[number] for number in self.lineage if number in nodes), opened.tree.root)


def node_stamp(opened: OpenTree, node: Node) -> str:
    """Return what changes with a node's rows or with the splits below it, and not with any name."""
    return digest(np.array([node.id]), np.where(below(node, opened.leaves), opened.leaves, -1))


def plane_stamp(points: np.ndarray) -> str:
    """Return what changes if any point of a plot moves."""
    return digest(points.astype(np.float32))


def history_stamp(opened: OpenTree) -> str:
    """Return what changes with every step, made or undone."""
    names = [node.name for node in opened.tree.root.walk()]
    return digest(np.array([opened.space.id, str(opened.tree.position), *names]), opened.leaves)
