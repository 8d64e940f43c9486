"""What the heatmap overview shows: rows of the data in bands by leaf, and features in bands by split."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.colors import LinearSegmentedColormap

from .._tree.adata.open import OpenTree
from .._tree.tree import Node
from .overlay import classes_overlay

# ColorBrewer's RdYlBu, reversed: blue below zero, yellow at zero, red above.
EXPRESSION_STOPS = ("#313695", "#4575b4", "#74add1", "#c6e4ef", "#ffffbf", "#fdc778", "#f46d43", "#d73027", "#a50026")
EXPRESSION_LIMIT = 2.5
EXPRESSION = LinearSegmentedColormap.from_list("expression", EXPRESSION_STOPS, N=255).with_extremes(bad=(0, 0, 0, 0))
N_FEATURES = 60
# Of the heatmap's width: eight pixels of the widget's on a small screen.
_NARROWEST_LEAF = 0.04


@dataclass(frozen=True)
class Band:
    """The positions from `start` up to `stop`, which belong together."""

    name: str
    start: int
    stop: int
    color: str | None = None


@dataclass(frozen=True)
class HeatmapView:
    """`values` is rows x `features`, with the rows at the positions `order` of the AnnData."""

    features: list[str]
    n_hidden: int
    order: np.ndarray
    values: np.ndarray
    leaves: list[Band]
    splits: list[Band]

    def columns(self, start: int, stop: int, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the edges of about `most` runs of rows, none across two leaves, and their means, runs x features."""
        even = np.linspace(start, stop, min(most, stop - start) + 1).round().astype(int)
        edges = np.union1d(even, np.clip([band.start for band in self.leaves], start, stop))
        sums = np.add.reduceat(self.values[:stop], edges[:-1], axis=0)
        return edges, sums / np.diff(edges).astype(np.float32)[:, None]

    def places(self, edges: np.ndarray) -> np.ndarray:
        """Return where the `edges` of `columns` are drawn, from 0 to 1. A leaf too small to see is widened."""
        bounds = np.unique(np.clip([0, *(band.stop for band in self.leaves)], edges[0], edges[-1]))
        shares = np.diff(bounds) / (edges[-1] - edges[0])
        ends = np.cumsum(np.maximum(shares, min(_NARROWEST_LEAF, 0.5 / len(shares))))
        return np.interp(edges, bounds, [0, *ends / ends[-1]])


def heatmap_view(
    opened: OpenTree, features: Sequence[str] | None = None, n_features: int = N_FEATURES, groupby: str | None = None
) -> HeatmapView:
    """Order the rows and the features. Of more than `n_features`, the most important to each split are kept.

    With `groupby`, the bands of rows are the categories of that column, and each is in the order of the leaves.
    """
    colors, leaves = opened.colors(), opened.tree.root.leaves()
    members = [_in_order(opened, leaf) for leaf in leaves]
    leaf_bands = _bands([leaf.name for leaf in leaves], members, [colors[leaf.id] for leaf in leaves])
    if groupby is not None:
        by_leaf = np.concatenate(members)
        classes = classes_overlay(opened.adata, groupby, by_leaf, "groupby")
        members = [by_leaf[classes.codes == code] for code in range(len(classes.names))]
        leaf_bands = _bands(classes.names, members, classes.colors)

    allowed = opened.feature_positions(features)
    if not len(allowed := allowed[opened.loaded.measured[allowed]]):
        raise ValueError("None of the `features` was measured in these rows. Name others.")
    names, groups = _feature_groups(opened, allowed, n_features if features is None else len(allowed))
    chosen, order = np.concatenate(groups), np.concatenate(members)
    values = opened.rows.columns(order, chosen)

    split_bands = _bands(names, groups, [None] * len(names))
    means = np.array([values[band.start : band.stop].mean(axis=0) for band in leaf_bands])
    # Before the first split every mean is zero, and features that vary together are put together instead.
    level: np.ndarray = means.max(axis=0) if len(means) > 1 else opened.space.ppca.patterns[chosen, 0]
    sides = np.concatenate([_sides(opened, name, group) for name, group in zip(names, groups, strict=True)])
    ranked = np.lexsort((-level, sides, np.repeat(np.arange(len(groups)), [len(group) for group in groups])))
    shown = list(opened.space.features[chosen[ranked]])
    return HeatmapView(shown, len(allowed) - len(shown), order, values[:, ranked], leaf_bands, split_bands)


def _in_order(opened: OpenTree, leaf: Node) -> np.ndarray:
    """Return a leaf's rows, ordered across the line that made it, or along PC1 in the root."""
    members = opened.members(leaf)
    if leaf.parent is None or leaf.parent.split is None:
        return members[np.argsort(-opened.rows.project(members, opened.space.ppca.patterns[:, 0]))]
    return members[np.argsort(-opened.margins(leaf.parent.split.divider, members))]


def _feature_groups(opened: OpenTree, allowed: np.ndarray, room: int) -> tuple[list[str], list[np.ndarray]]:
    """Give each feature to the first split that it is important to, and fill any room with those that vary most."""
    splits = [(node.name, node.split) for node in opened.tree.root.walk() if node.split is not None]
    each = room if len(allowed) <= room else max(1, room // max(len(splits), 1))
    free = np.isin(np.arange(len(opened.space.features)), allowed)
    groups = []
    for _, split in splits:
        important = opened.feature_index.get_indexer(split.important)
        important, on_first = important[free[important]], split.higher_on_first[free[important]]
        # The sides take turns, or the one with the larger differences would fill the band.
        turns = np.where(on_first, np.cumsum(on_first), np.cumsum(~on_first))
        groups.append(important[np.argsort(turns, kind="stable")][:each])
        free[groups[-1]] = False
    varying = np.argsort(-np.square(opened.space.ppca.patterns).sum(axis=1), kind="stable")
    groups.append(varying[free[varying]][: max(0, room - sum(map(len, groups)))])
    return [*(name for name, _ in splits), ""], groups


def _sides(opened: OpenTree, name: str, group: np.ndarray) -> np.ndarray:
    """Mark the features of a split's band that are higher on its second side."""
    split = opened.tree.nodes[name].split if name else None
    higher = [] if split is None else opened.feature_index.get_indexer(split.important[~split.higher_on_first])
    return np.isin(group, higher)


def _bands(names: list[str], groups: list[np.ndarray], colors: Sequence[str | None]) -> list[Band]:
    stops = np.cumsum([len(group) for group in groups]).tolist()
    parts = zip(names, groups, stops, colors, strict=True)
    return [Band(name, stop - len(group), stop, color) for name, group, stop, color in parts if len(group)]
