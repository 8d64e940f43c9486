"""Dividing a leaf by a line."""

from __future__ import annotations

from collections.abc import Sequence

from anndata import AnnData
from numpy.typing import ArrayLike

from ..._docs import shared_parameters
from ..._io.tree.open import OpenTree
from ..._tree.divider import as_components, as_line, as_pair, draw, important_features, spread_within_sides
from ..._tree.tree import Split


@shared_parameters
def split_node(
    adata: AnnData,
    node: str,
    line: ArrayLike,
    *,
    components: tuple[int, int] = (1, 2),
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
    divide(opened, node, line, components, features, names)
    return opened.save(copy=copy)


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
    margins = opened.margins(divider)[members]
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
    sizes, spread = (len(first), len(second)), spread_within_sides(margins)
    step = Split(node, sides, divider, sizes, spread, opened.space.features[important], differences[important])
    opened.change(opened.tree.after(step))
