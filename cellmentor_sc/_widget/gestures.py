"""What each gesture does. One that changes the tree is a public call, made only on the state that the user saw."""

from dataclasses import replace
from typing import Any

from .. import tl
from .._tree.adata.genes import known_names
from .._tree.adata.open import OpenTree
from .._tree.tree import Node
from .._views.pca import projection_view
from . import payloads
from .focus import Focus, history_stamp, node_stamp, plane_stamp
from .screen import Screen
from .search import find_features

Reply = dict[str, Any]


class OutdatedError(Exception):
    """A gesture was made on a picture that no longer holds."""

    def __init__(self) -> None:
        super().__init__("The tree or its data had changed since that was drawn, so nothing was done. Try again.")


def act(screen: Screen, opened: OpenTree, message: dict[str, Any]) -> Reply | None:
    """Carry out a gesture, and return what the browser needs beside the new views."""
    screen.catch_up(opened)
    try:
        match message["action"]:
            case "split" | "prune" | "rename":
                _edit(opened, message)
                return None
            case "undo" | "redo":
                return _travel(screen, opened, message)
            case "suggest":
                return _suggest(screen, opened, message["on"])
            case _:
                return _look_around(screen, opened, message)
    except OutdatedError:
        screen.redraw(opened)
        raise


def _edit(opened: OpenTree, message: dict[str, Any]) -> None:
    adata, key, seen = opened.adata, opened.key, message["on"]
    node = _seen_node(opened, seen)
    match message:
        case {"action": "split", "line": line, "names": names}:
            components, features = tuple(seen["components"]), seen["features"]
            if plane_stamp(projection_view(opened, node, components, features).points) != seen["plane"]:
                raise OutdatedError
            tl.split_node(adata, node.name, line, components=components, features=features, names=names, key=key)
        case {"action": "prune"}:
            tl.prune_node(adata, node.name, key=key)
        case {"action": "rename", "name": name}:
            tl.rename_node(adata, node.name, name, key=key)


def _travel(screen: Screen, opened: OpenTree, message: dict[str, Any]) -> Reply:
    """Undo or redo. Quick presses are all made on one picture, which holds while only they have changed the tree."""
    history, action = payloads.history(opened), message["action"]
    trail = screen.trail if screen.trail[-1:] == [history["stamp"]] else [history["stamp"]]
    if message["on"] not in trail:
        raise OutdatedError
    (tl.undo if action == "undo" else tl.redo)(opened.adata, key=opened.key)
    screen.trail = [*trail, history_stamp(OpenTree.find(opened.adata, opened.key))]
    return {"note": f"{'Undid' if action == 'undo' else 'Redid'} the {history[action]}."}


def _suggest(screen: Screen, opened: OpenTree, seen: dict[str, Any]) -> Reply:
    node, features = _seen_node(opened, seen), seen["features"]
    found = tl.suggest_split(opened.adata, node.name, features=features, key=opened.key)
    screen.look(opened, replace(_seen_focus(opened, seen), components=found.components))
    plane = plane_stamp(projection_view(opened, node, found.components, features).points)
    return {"plane": plane, "line": found.line, "score": found.score, "isGap": found.is_gap}


def _look_around(screen: Screen, opened: OpenTree, message: dict[str, Any]) -> Reply | None:
    match message:
        case {"action": "open", "node": number}:
            screen.look(opened, Focus.on(opened, _node(opened, number)))
        case {"action": "axes", "on": seen, "components": [x, y]}:
            screen.look(opened, replace(_seen_focus(opened, seen), components=(x, y)))
        case {"action": "pca", "on": seen, "features": features}:
            # Asked for first, so that too few features are an error and leave the plot as it is.
            opened.pca(_node(opened, seen["node"]), features)
            screen.look(opened, Focus(_seen_focus(opened, seen).lineage, features=features and tuple(features)))
        case {"action": "color", "column": column}:
            screen.paint(opened, column, screen.selection)
        case {"action": "select", "names": names}:
            screen.select(opened, [*screen.selection, *names])
        case {"action": "toggle", "name": name}:
            others = [other for other in screen.selection if other != name]
            screen.select(opened, others if name in screen.selection else [*others, name])
        case {"action": "deselect", "names": names}:
            dropped = set(names)
            screen.select(opened, [name for name in screen.selection if name not in dropped])
        case {"action": "find", "text": text}:
            found = find_features(text, list(opened.space.features), known_names(opened))
            if found.names:
                screen.select(opened, [*screen.selection, *found.names])
            return {"rest": ", ".join(found.rest), "error": found.complaint}
        case {"action": "zoom", "start": start, "stop": stop}:
            screen.zoom_heatmap(start, stop)
        case {"action": "inspect", "view": view, "start": start, "stop": stop, "features": features}:
            return payloads.reading(opened, screen.rows_in(view, start, stop), features)
    return None


def _node(opened: OpenTree, number: int) -> Node:
    for node in opened.tree.root.walk():
        if node.id == number:
            return node
    raise OutdatedError


def _seen_node(opened: OpenTree, seen: dict[str, Any]) -> Node:
    node = _node(opened, seen["node"])
    if node_stamp(opened, node) != seen["rows"]:
        raise OutdatedError
    return node


def _seen_focus(opened: OpenTree, seen: dict[str, Any]) -> Focus:
    lineage = Focus.on(opened, _node(opened, seen["node"])).lineage
    return Focus(lineage, tuple(seen["components"]), seen["features"] and tuple(seen["features"]))
