"""What the hierarchical overview shows: a Sankey diagram of the tree, with x from 0 to 1 and a level for each split."""

from dataclasses import dataclass

import numpy as np

from .._tree.adata.open import OpenTree
from .._tree.tree import Node, Split

_GAP = 0.025
_ALL_GAPS = 0.2
_LETTERS_OF_FEATURES = 32


@dataclass(frozen=True)
class Bar:
    """A node. A leaf has a `color`; an inner node has a line of text for each side with important features."""

    name: str
    size: int
    level: int
    left: float
    width: float
    color: str | None
    features: list[str]


@dataclass(frozen=True)
class Ribbon:
    """The rows of one leaf, from the root down: its left edge on each level."""

    name: str
    color: str
    width: float
    lefts: list[float]


@dataclass(frozen=True)
class HierarchyView:
    """The bars, parents first, and the ribbons. The leaves are all on the last level, `depth`."""

    bars: list[Bar]
    ribbons: list[Ribbon]
    depth: int


def hierarchy_view(opened: OpenTree) -> HierarchyView:
    """Lay the tree out. Each split has a level to itself, so that its features always have room."""
    root, colors = opened.tree.root, opened.colors()
    leaves = root.leaves()
    inner = sorted((node for node in root.walk() if node.split is not None), key=lambda node: node.depth)
    sizes = np.array([np.count_nonzero(opened.leaves == leaf.id) for leaf in leaves])
    gap = min(_GAP, _ALL_GAPS / len(leaves))
    widths = sizes / sizes.sum() * (1 - gap * len(inner))

    def span(node: Node) -> slice:
        below = node.leaves()
        return slice(leaves.index(below[0]), leaves.index(below[-1]) + 1)

    lefts = [np.cumsum(widths) - widths + gap * len(inner) / 2]
    for node in inner:
        lefts.append(lefts[-1] + np.where(np.arange(len(leaves)) < span(node.children[1]).start, -gap / 2, gap / 2))

    def bar(node: Node) -> Bar:
        level, part = len(inner) if node.split is None else inner.index(node), span(node)
        text = [] if node.split is None else _feature_lines(node.split, node.children)
        left, width = float(lefts[level][part.start]), float(widths[part].sum())
        return Bar(node.name, int(sizes[part].sum()), level, left, width, colors.get(node.id), text)

    ribbons = [
        Ribbon(leaf.name, colors[leaf.id], float(width), edges.tolist())
        for leaf, width, edges in zip(leaves, widths, np.transpose(lefts), strict=True)
    ]
    return HierarchyView([bar(node) for node in root.walk()], ribbons, len(inner))


def _feature_lines(split: Split, children: tuple[Node, ...]) -> list[str]:
    lines = []
    for child, higher in zip(children, (split.higher_on_first, ~split.higher_on_first), strict=True):
        if names := list(split.important[higher]):
            shown = max(1, int(np.sum(np.cumsum([len(name) + 2 for name in names]) <= _LETTERS_OF_FEATURES)))
            rest = f" and {len(names) - shown:,} more" if len(names) > shown else ""
            lines.append(f"↑ {child.name}: {', '.join(names[:shown])}{rest}")
    return lines
