"""Changing a tree by hand: splitting, pruning, renaming, and going back and forth."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from ..._docs import shared_parameters
from ..._messages import quoted, warn
from ..._tree.adata.open import OpenTree
from ..._tree.divider import as_components, as_line, as_pair, draw, find_axis, important_features, spread_within_sides
from ..._tree.tree import Prune, Rename, Split, Step

_TURNED = 0.3
_APPLY = "To keep every row's leaf, send these rows down the earlier tree with `cms.tl.apply_tree`."


@shared_parameters
def split_node(
    adata: AnnData,
    node: str,
    line: ArrayLike,
    *,
    components: tuple[int, int] = (1, 2),
    axes: tuple[Mapping[str, float], Mapping[str, float]] | None = None,
    features: Sequence[str] | None = None,
    names: tuple[str, str] | None = None,
    key: str | None = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Divide a leaf in two by a straight line on its PCA plot.

    Parameters
    ----------
    {tree_adata}
    node
        The name of a leaf.
    line
        Two points, `((x1, y1), (x2, y2))`, in the plane of `components`. The line runs on beyond them.
    components
        The PCs on the x and the y axis, counted from 1.
    axes
        A few loadings of each axis of the plot that the line was drawn on, as :func:`tree_code` writes them. If the
        rows have changed since, and a PC has its sign flipped or has changed places, the line follows it.
    features
        The features of the PCA. By default, all of the tree's.
    names
        The names of the new leaves. The first is on the left, looking from the first point to the second.
    {tree_key}
    {n_jobs}
    {copy}

    Returns
    -------
    {tree_updates}
    """
    opened = OpenTree.to_change(adata, key, copy=copy, n_jobs=n_jobs)
    if axes is not None:
        line, components = _on_same_axes(opened, node, as_line(line), axes, features)
    divide(opened, node, line, components, features, names)
    return opened.save(copy=copy)


def _on_same_axes(
    opened: OpenTree, node: str, line: np.ndarray, axes: Any, features: Sequence[str] | None
) -> tuple[np.ndarray, tuple[int, int]]:
    """Return a line and its components, for the PCs that now have the loadings `axes`."""
    wanted = "two dicts of features and their loadings"
    pca, found = opened.pca(opened.tree.leaf(node), features), []
    names = pd.Index(opened.space.features[pca.features], dtype=object)
    for axis in as_pair(axes, "axes", wanted):
        if not isinstance(axis, Mapping) or not all(isinstance(value, Real) for value in axis.values()):
            raise ValueError(f"`axes={axes!r}` must be {wanted}.")
        known = {name: value for name, value in axis.items() if name in names and np.isfinite(value)}
        if not any(known.values()):
            raise KeyError(f"`axes` has no loading of a feature of this PCA, only of {quoted(axis)}. Leave it out.")
        found.append(find_axis(pca, names.get_indexer(pd.Index(list(known))), np.array(list(known.values()))))
    (x, y), signs, misses = zip(*found, strict=True)
    if x == y:
        raise ValueError(f"The PCA of {node!r} no longer has the two axes that the line was drawn on. {_APPLY}")
    # An axis along which the line runs has no say in who is on which side.
    along = np.abs(line[1] - line[0]) / np.hypot(*(line[1] - line[0]))
    if max(along[::-1] * misses) > _TURNED:
        warn(f"The PCA of {node!r} has turned since the line was drawn, so it divides the rows differently. {_APPLY}")
    # A mirror swaps left and right, and so does walking the line the other way.
    return (line * signs)[:: signs[0] * signs[1]], (x, y)


def divide(
    opened: OpenTree,
    node: str,
    line: ArrayLike,
    components: tuple[int, int],
    features: Sequence[str] | None = None,
    names: tuple[str, str] | None = None,
) -> None:
    """Add a split to an open tree."""
    leaf, points = opened.tree.leaf(node), as_line(line)
    sides = opened.tree.free_names() if names is None else as_pair(names, "names", "two names, such as ('high', 'low')")
    pca = opened.pca(leaf, features)
    components = as_components(components, pca.count)
    divider, members = draw(pca, components, points), opened.members(leaf)
    margins = opened.margins(divider, members)
    first, second = members[margins > 0], members[margins <= 0]
    if not len(first) or not len(second):
        spans = (
            f"PC{pc} from {pca.scores[:, pc - 1].min():.3g} to {pca.scores[:, pc - 1].max():.3g}" for pc in components
        )
        raise ValueError(
            f"All {len(members):,} rows of {node!r} are on one side of the line, so it divides nothing. "
            f"Draw it through the points, which span {' and '.join(spans)}."
        )
    differences = opened.rows.means(first) - opened.rows.means(second)
    important = important_features(differences)
    sizes, spread = (len(first), len(second)), spread_within_sides(margins, margins > 0)
    step = Split(node, sides, divider, sizes, spread, opened.space.features[important], differences[important] > 0)
    opened.change(opened.tree.after(step))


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
