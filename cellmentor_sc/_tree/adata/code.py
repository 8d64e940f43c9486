"""A tree as the Python calls that make it again."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from anndata import AnnData

from ..._data import slots
from ..._programs.adata.factors import are_spare
from ..scaling import LIMIT
from ..tree import Prune, Rename, Split, Step
from .format import N_COMPS
from .open import OpenTree

_LOADINGS_NAMED = 4


def variable_name(adata: AnnData) -> str | None:
    """Return the name that an object has in the notebook or script, other than IPython's `_` and `_1`."""
    variables = dict(vars(sys.modules["__main__"]))
    return next((name for name, value in variables.items() if value is adata and not name.startswith("_")), None)


def replay(opened: OpenTree, variable: str = "adata") -> str:
    calls = [_start_call(opened, variable), *(_step_call(opened, step, variable) for step in opened.tree.done)]
    return "\n".join(["import cellmentor_sc as cms", "", *calls, ""])


def _start_call(opened: OpenTree, variable: str) -> str:
    space, params = opened.space, opened.space.params
    options: dict[str, Any] = {
        **{name: np.asarray(value).tolist() for name, value in sorted(opened.survival.items())},
        **{name: getattr(params, name) for name in ("use_rep", "layer", "use_raw", "gene_symbols", "normalize")},
        "keep_spare": (params.use_rep is not None and bool(are_spare(space.features.tolist()).any())) or None,
        "batch_key": params.batch_key,
        "values": None if params.values == params.judged else params.values,
        "n_comps": None if params.n_comps == N_COMPS else params.n_comps,
        "key_added": None if opened.key == slots.TREE else opened.key,
    }
    words = [variable, *_keywords(options)]
    if space.scaling.limit != LIMIT:
        words.append(f"clip={space.scaling.limit if np.isfinite(space.scaling.limit) else None}")
    if params.masked:
        var = f"{variable}.raw.var" if params.use_raw else f"{variable}.var"
        genes = f"{var}.index" if params.gene_symbols is None else f"{var}[{params.gene_symbols!r}]"
        words.append(f"mask_var={genes}.isin({space.features.tolist()!r})")
    return f"cms.tl.vis_split({', '.join(words)})"


def _step_call(opened: OpenTree, step: Step, variable: str) -> str:
    options: dict[str, Any] = {}
    given: tuple[Any, ...]
    match step:
        case Split():
            function, given, chosen = "split_node", (step.node, line_points(step)), step.divider.features
            options["components"] = tuple(step.divider.components.tolist())
            options["axes"] = _axes(opened, step)
            if len(chosen) < len(opened.space.features):
                options["features"] = opened.space.features[chosen].tolist()
            options["names"] = step.names
        case Prune():
            function, given = "prune_node", (step.node,)
        case Rename():
            function, given = "rename_node", (step.node, step.name)
    options["key"] = None if opened.key == slots.TREE else opened.key
    return f"cms.tl.{function}({', '.join([variable, *map(repr, given), *_keywords(options)])})"


def _axes(opened: OpenTree, split: Split) -> tuple[dict[str, float], ...]:
    """Name the largest loadings of each axis, by which `split_node` knows it again."""
    names = opened.space.features[split.divider.features]
    return tuple(
        {names[at]: round(float(axis[at]), 3) for at in np.argsort(-np.abs(axis), kind="stable")[:_LOADINGS_NAMED]}
        for axis in split.divider.loadings.T
    )


def _keywords(options: dict[str, Any]) -> Iterator[str]:
    return (f"{name}={value!r}" for name, value in options.items() if value is not None)


def line_points(split: Split) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, split.divider.line.tolist()))
