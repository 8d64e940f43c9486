"""The views as the browser takes them: JSON, with long arrays as bytes. `js/types.js` describes each."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._io.access import table
from .._io.colors import palette
from .._io.tree.open import OpenTree
from .._tree.tree import Node
from .._views.heatmap import HeatmapView
from .._views.hierarchy import hierarchy_view
from .._views.overlay import MOST_CLASSES, Overlay
from .._views.pca import projection_view
from .._views.survival import survival_view

_MOST_COLUMNS = 400
_MOST_NUMBERED_CLASSES = 12


@dataclass(frozen=True)
class Focus:
    """What the PCA view is set to. `lineage` holds the ids of the node and of its ancestors, in case it is removed."""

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
        return next(nodes[number] for number in self.lineage if number in nodes)


def overview(opened: OpenTree) -> dict[str, Any]:
    """Return the Sankey diagram, and what the controls offer."""
    tree = opened.tree
    return {
        **asdict(hierarchy_view(opened)),
        "canUndo": tree.position > 0,
        "canRedo": tree.position < len(tree.steps),
        "classifications": [name for name in _classifications(opened.adata) if name != opened.key],
    }


def survival(opened: OpenTree) -> dict[str, Any]:
    """Return the curves and their statistics, or nothing for a tree without survival data."""
    if "time_key" not in opened.survival:
        return {}
    try:
        return _plain(survival_view(opened.adata, opened.key))
    except (KeyError, ValueError) as error:
        return {"problem": words(error)}


def heatmap(view: HeatmapView, start: int, stop: int) -> dict[str, Any]:
    """Return the heatmap of the rows from `start` up to `stop`."""
    edges, means = view.columns(start, stop, _MOST_COLUMNS)
    return {
        "features": view.features,
        "nHidden": view.n_hidden,
        "nRows": len(view.order),
        "leaves": _plain(view.leaves),
        "splits": _plain(view.splits),
        "edges": edges.tolist(),
        "firstRows": view.order[edges[:-1]].tolist(),
        "means": _floats(means),
    }


def plot(opened: OpenTree, focus: Focus) -> dict[str, Any]:
    """Return the PCA view, or the reason why the node has none."""
    node = focus.node(opened)
    about = {"node": node.name, "isLeaf": node.split is None, "size": len(opened.members(node))}
    try:
        ratios = opened.pca(node, focus.features).variance_ratio
        as_made = focus == Focus.on(opened, node)
        view = projection_view(opened, node, *(() if as_made else (focus.components, focus.features)))
    except ValueError as error:
        return {**about, "problem": words(error)}
    return {
        **about,
        "points": _floats(view.points),
        "members": view.members.astype("<u4").tobytes(),
        "x": {**_plain(view.x), "title": view.x.title},
        "y": {**_plain(view.y), "title": view.y.title},
        "loadings": _plain(view.loadings),
        "line": _plain(view.line),
        "varianceRatios": ratios.tolist(),
        "features": focus.features and list(focus.features),
        "nextNames": list(opened.tree.free_names()),
        "nextColors": [opened.colors().get(node.id), palette(opened.tree.root.free_color() + 1)[-1]],
    }


def classes(overlay: Overlay) -> dict[str, Any]:
    """Return the colouring of the points by class."""
    codes = overlay.codes.astype("<u2").tobytes()
    return {"names": overlay.names, "colors": overlay.colors, "sizes": overlay.sizes, "codes": codes}


def means(features: list[str], values: np.ndarray) -> dict[str, Any]:
    """Return the colouring of the points by their mean over the selected features."""
    return {"features": list(features), "means": _floats(values)}


def words(error: Exception) -> str:
    """Return an error's message, without the quotes that a KeyError puts round it."""
    return str(error.args[0] if isinstance(error, KeyError) and error.args else error)


def _classifications(adata: AnnData) -> list[str]:
    def is_one(column: pd.Series) -> bool:
        if column.dtype == object and pd.api.types.infer_dtype(column) not in {"string", "boolean", "integer"}:
            return False
        return 0 < column.nunique() <= (_MOST_NUMBERED_CLASSES if column.dtype.kind == "f" else MOST_CLASSES)

    columns = table(adata.obs).items()
    return [
        name for name, column in columns if isinstance(name, str) and not name.endswith("_certainty") and is_one(column)
    ]


def _floats(values: np.ndarray) -> bytes:
    return values.astype("<f4").tobytes()


def _plain(value: Any) -> Any:
    """Return a view as JSON, with null for what is not a finite number."""
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value
