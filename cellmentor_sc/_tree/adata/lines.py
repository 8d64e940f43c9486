"""Adding a line to a tree, on the PCA that it was drawn on."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..._messages import quoted, warn
from ..divider import as_components, as_line, as_pair, draw, find_axis, important_features, spread_within_sides
from ..tree import Split
from .open import OpenTree

_TURNED = 0.3
_APPLY = "To keep every row's leaf, send these rows down the earlier tree with `cms.tl.apply_tree`."


def divide(
    opened: OpenTree,
    node: str,
    line: ArrayLike,
    components: tuple[int, int],
    features: Sequence[str] | None = None,
    names: tuple[str, str] | None = None,
    axes: Any = None,
) -> OpenTree:
    if axes is not None:
        line, components = _on_same_axes(opened, node, as_line(line), axes, features)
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
    return opened.take(step)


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
