"""A tree in words: a table of its nodes, and the calls that make it again."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._io import slots
from ..._tree.scaling import LIMIT
from ..._tree.tree import Prune, Rename, Split, Step
from ._docs import tree_docs
from ._open import OpenTree
from .start import N_COMPS


@tree_docs
def tree_nodes(adata: AnnData, *, key: str | None = None) -> pd.DataFrame:
    """List the nodes of a tree, with each split's important features.

    Parameters
    ----------
    {adata}
    {key}

    Returns
    -------
    A row for each node, by name: its `parent`, `depth`, `size` and `is_leaf`. An inner node also has the `components`
    and the `line` of its split, and its `important_features`, the most different first. Nothing is written.
    """
    opened = OpenTree.find(adata, key)
    records = {
        node.name: {
            "parent": node.parent and node.parent.name,
            "depth": node.depth,
            "size": len(opened.members(node)),
            "is_leaf": node.split is None,
            "components": node.split and tuple(node.split.divider.components.tolist()),
            "line": node.split and _points(node.split),
            "important_features": [] if node.split is None else list(node.split.important),
        }
        for node in opened.tree.root.walk()
    }
    return pd.DataFrame(list(records.values()), index=pd.Index(list(records), name="node"))


@tree_docs
def tree_code(adata: AnnData, *, key: str | None = None) -> str:
    """Write the Python calls that make the tree again on the same data.

    Parameters
    ----------
    {adata}
    {key}

    Returns
    -------
    Code that acts on a variable `adata`. Steps that were undone are left out. Nothing is written.
    """
    return replay(OpenTree.find(adata, key))


def replay(opened: OpenTree) -> str:
    """Return the code of `tree_code`."""
    calls = [_start_call(opened), *(_step_call(opened, step) for step in opened.tree.done)]
    return "\n".join(["import cellmentor_sc as cms", "", *calls, ""])


def _start_call(opened: OpenTree) -> str:
    space, params = opened.space, opened.space.params
    options: dict[str, Any] = {
        **{name: np.asarray(value).tolist() for name, value in sorted(opened.survival.items())},
        **{name: getattr(params, name) for name in ("use_rep", "layer", "use_raw", "gene_symbols", "normalize")},
        "values": None if params.values == params.judged else params.values,
        "n_comps": None if params.n_comps == N_COMPS else params.n_comps,
        "key_added": None if opened.key == slots.TREE else opened.key,
    }
    words = ["adata", *_keywords(options)]
    if space.scaling.limit != LIMIT:
        words.append(f"clip={space.scaling.limit if np.isfinite(space.scaling.limit) else None}")
    if params.masked:
        var = "adata.raw.var" if params.use_raw else "adata.var"
        genes = f"{var}.index" if params.gene_symbols is None else f"{var}[{params.gene_symbols!r}]"
        words.append(f"mask_var={genes}.isin({space.features.tolist()!r})")
    return f"cms.tl.vis_split({', '.join(words)})"


def _step_call(opened: OpenTree, step: Step) -> str:
    options: dict[str, Any] = {}
    given: tuple[Any, ...]
    match step:
        case Split():
            function, given, chosen = "split_node", (step.node, _points(step)), step.divider.features
            options["components"] = tuple(step.divider.components.tolist())
            if len(chosen) < len(opened.space.features):
                options["features"] = opened.space.features[chosen].tolist()
            options["names"] = step.names
        case Prune():
            function, given = "prune_node", (step.node,)
        case Rename():
            function, given = "rename_node", (step.node, step.name)
    options["key"] = None if opened.key == slots.TREE else opened.key
    return f"cms.tl.{function}({', '.join(['adata', *map(repr, given), *_keywords(options)])})"


def _keywords(options: dict[str, Any]) -> Iterator[str]:
    return (f"{name}={value!r}" for name, value in options.items() if value is not None)


def _points(split: Split) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, split.divider.line.tolist()))
