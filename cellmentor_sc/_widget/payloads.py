"""The views as the browser takes them: JSON, with long arrays as bytes. `js/types.js` describes each."""

import re
from dataclasses import asdict, fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._clinical.adata.survival_columns import read_grouped_survival
from .._data import slots
from .._data.access import table
from .._data.colors import palette
from .._tree.adata.code import replay, variable_name
from .._tree.adata.genes import own_values
from .._tree.adata.open import OpenTree
from .._tree.tree import Prune, Rename, Split, Step
from .._views.heatmap import EXPRESSION_LIMIT, EXPRESSION_STOPS, HeatmapView
from .._views.hierarchy import hierarchy_view
from .._views.overlay import MOST_CLASSES, Overlay, classes_overlay, leaves_overlay
from .._views.pca import feature_mean, projection_view
from .._views.survival import survival_view
from .focus import Focus, history_stamp, node_stamp, plane_stamp

_MOST_COLUMNS = 400
_MOST_NUMBERED_CLASSES = 12
_FIRST_ROWS = 1000


def packed(views: dict[str, Any]) -> tuple[dict[str, Any], list[tuple[str, str, str]], list[bytes]]:
    """Take the arrays out of some views. Return the rest, the view, field and type of each array, and their bytes."""
    fields_of = ((name, view) for name, view in views.items() if isinstance(view, dict))
    found = [(name, key) for name, view in fields_of for key, value in view.items() if isinstance(value, np.ndarray)]
    arrays = [views[name].pop(key) for name, key in found]
    places = [(name, key, array.dtype.name) for (name, key), array in zip(found, arrays, strict=True)]
    return views, places, [array.tobytes() for array in arrays]


def of_the_tree(opened: OpenTree) -> dict[str, Any]:
    """Return the views that depend on no setting of the widget."""
    scale = {"stops": EXPRESSION_STOPS, "limit": EXPRESSION_LIMIT, "clip": _plain(opened.space.scaling.limit)}
    return {"scale": scale, "code": code(opened), "overview": _overview(opened), "survival": _survival(opened)}


def code(opened: OpenTree) -> str:
    """Return the calls that replay the tree, on the variable that holds the AnnData."""
    name = variable_name(opened.adata)
    return replay(opened, name) if name else f"# First set `adata` to the AnnData of this tree.\n{replay(opened)}"


def _overview(opened: OpenTree) -> dict[str, Any]:
    """Return the Sankey diagram, and what the controls offer."""
    view = asdict(hierarchy_view(opened))
    for bar in view["bars"]:
        node = opened.tree.nodes[bar["name"]]
        bar |= {"id": node.id, "parent": node.parent and node.parent.id}
    columns = [name for name in _classifications(opened.adata) if name != opened.key]
    return {**view, "history": history(opened), "classifications": columns}


def history(opened: OpenTree) -> dict[str, Any]:
    """Return what Undo would take back and what Redo would make again, in words."""

    def label(step: Step) -> str:
        match step:
            case Split():
                return f"split of {step.node}"
            case Prune():
                return f"pruning of {step.node}"
            case Rename():
                return f"renaming of {step.node} to {step.name}"

    steps, position = opened.tree.steps, opened.tree.position
    return {
        "undo": label(steps[position - 1]) if position else "new start" if opened.can_undo else None,
        "redo": label(steps[position]) if position < len(steps) else "new start" if opened.can_redo else None,
        "stamp": history_stamp(opened),
    }


def _survival(opened: OpenTree) -> dict[str, Any]:
    """Return the curves and their statistics, or nothing for a tree without survival data."""
    if "time_key" not in opened.survival:
        return {}
    try:
        return _plain(survival_view(opened.adata, read_grouped_survival(opened.adata, opened.key)))
    except (KeyError, ValueError) as error:
        return {"problem": words(error)}


def heatmap(view: HeatmapView, start: int, stop: int) -> dict[str, Any]:
    edges, means = view.columns(start, stop, _MOST_COLUMNS)
    return {
        "features": view.features,
        "nHidden": view.n_hidden,
        "nRows": len(view.order),
        "leaves": _plain(view.leaves),
        "splits": _plain(view.splits),
        "edges": edges.tolist(),
        "places": view.places(edges).tolist(),
        "means": means.astype(np.float32),
    }


def plot(opened: OpenTree, focus: Focus) -> dict[str, Any]:
    """Return the PCA view, or the reason why the node has none."""
    node = focus.node(opened)
    basis = {
        "node": node.id,
        "rows": node_stamp(opened, node),
        "components": list(focus.components),
        "features": focus.features and list(focus.features),
    }
    about = {"name": node.name, "isLeaf": node.split is None, "size": len(opened.members(node)), "basis": basis}
    try:
        ratios = opened.pca(node, focus.features).variance_ratio
        as_made = focus == Focus.on(opened, node)
        view = projection_view(opened, node, *(() if as_made else (focus.components, focus.features)))
    except ValueError as error:
        return {**about, "problem": words(error)}
    return {
        **about,
        "basis": {**basis, "plane": plane_stamp(view.points)},
        "points": view.points.astype(np.float32),
        "x": {**_plain(view.x), "title": view.x.title},
        "y": {**_plain(view.y), "title": view.y.title},
        "loadings": _plain(view.loadings),
        "line": _plain(view.line),
        "varianceRatios": ratios.tolist(),
        "sideNames": [child.name for child in node.children] or list(opened.tree.free_names()),
        "nextColors": [opened.colors().get(node.id), palette(opened.tree.root.free_color() + 1)[-1]],
    }


def paint(opened: OpenTree, members: np.ndarray, column: str | None, selection: list[str]) -> dict[str, Any]:
    """Colour the points by a `column` of `obs`; if that is `None` by the selection's mean; and otherwise by leaf."""
    if column is None and selection:
        return {"features": selection, "means": feature_mean(opened, members, selection).astype(np.float32)}
    if not column:
        return _coloring(leaves_overlay(opened, members))
    everyone = classes_overlay(opened.adata, column, np.arange(opened.adata.n_obs))
    mixes = {leaf.id: everyone.among(opened.members(leaf)) for leaf in opened.tree.root.leaves()}
    counted = {str(leaf): list(zip(mix.names, mix.colors, mix.sizes, strict=True)) for leaf, mix in mixes.items()}
    return {**_coloring(everyone.among(members)), "column": column, "mixes": counted}


def reading(opened: OpenTree, rows: np.ndarray, features: list[str]) -> dict[str, Any]:
    """Return who some rows are, and the mean of each feature's known values."""
    title = str(opened.adata.obs_names[rows[0]]) if len(rows) == 1 else f"Mean of {len(rows):,} rows"
    frame = pd.DataFrame(own_values(opened, rows, features), dtype=float)
    columns = zip(features, frame.mean().tolist(), frame.isna().sum().tolist(), strict=True)
    return {"title": title, "values": [(name, _plain(mean), n_missing) for name, mean, n_missing in columns]}


def words(error: BaseException) -> str:
    """Return an error's message, without a KeyError's quotes or the alternative of an argument that only Python has."""
    text = str(error.args[0] if isinstance(error, KeyError) and error.args else error)
    return re.sub(r", or \w+ `\w+=`[^.]*", "", text)


def _classifications(adata: AnnData) -> list[str]:
    def is_one(column: pd.Series) -> bool:
        if column.dtype == object and pd.api.types.infer_dtype(column) not in {"string", "boolean", "integer"}:
            return False
        most = _MOST_NUMBERED_CLASSES if column.dtype.kind == "f" else MOST_CLASSES
        # The first rows rule out a column of measurements, without counting a million values.
        return column.iloc[:_FIRST_ROWS].nunique() <= most and 0 < column.nunique() <= most

    columns, not_classes = table(adata.obs).items(), (slots.certainty(""), slots.fingerprint(""))
    return [
        name for name, column in columns if isinstance(name, str) and not name.endswith(not_classes) and is_one(column)
    ]


def _coloring(overlay: Overlay) -> dict[str, Any]:
    codes = overlay.codes.astype(np.uint16)
    return {"names": overlay.names, "colors": overlay.colors, "sizes": overlay.sizes, "codes": codes}


def _plain(value: Any) -> Any:
    """Return a view as JSON, with null for what is not a finite number."""
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value
