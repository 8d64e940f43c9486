"""From each older format of a tree or a model to the next. A step that needs a method is given it by its caller."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from .._data.classes import Classes
from .._data.pooling import FEWEST_POOLED, pooled_runs, rounded_range
from .codec import Array, Entry, FieldError, Record

_LEVELS_POOLED = 3


def to_format_2(entry: Entry) -> Entry:
    """Drop a tree's patients. Its first cohort becomes one group, since format 1 did not say how subtypes differ."""
    quantiles, scaling, params = np.asarray(entry["quantiles"]), entry["scaling"], entry["params"]
    # The quantiles of a cohort with fewer rows than levels repeat its rows.
    n_distinct = 1 + int(np.diff(quantiles, axis=1).any(axis=0).sum())
    count = max(1, n_distinct // (_LEVELS_POOLED if n_distinct == quantiles.shape[1] else FEWEST_POOLED))
    zeros = np.clip(-np.asarray(scaling["centre"]) / scaling["spread"], -scaling["limit"], scaling["limit"])
    groups = {
        "shares": np.ones(1),
        "detection": np.mean(np.abs(quantiles - zeros[:, None]) > 1e-5, axis=1)[None],
        "knots": pooled_runs(quantiles, count).astype(np.float32),
        "owners": np.zeros(count, dtype=int),
    }
    steps = {number: _step(step) for number, step in entry["history"].get("steps", {}).items()}
    return {
        **{key: value for key, value in entry.items() if key != "quantiles"},
        "params": {**params, "row_maxima": rounded_range(*params["row_maxima"])},
        "groups": groups,
        "history": {**entry["history"], "steps": steps},
    }


def _step(step: Entry) -> dict[str, Any]:
    kept = {key: value for key, value in step.items() if key != "differences"}
    if step["action"] != "split":
        return kept
    divider = step["divider"]
    centre = divider["loadings"] @ (divider["centre"] @ divider["loadings"])
    return kept | {"higher_on_first": np.asarray(step["differences"]) > 0, "divider": {**divider, "centre": centre}}


_MODEL_1: dict[str, Any] = {
    "genes": Array("genes", ("genes",), str),
    "classes": Array("classes", ("types",), str),
    "basis": Array("W", ("genes", "factors"), least=0),
    "classifier": Record("classifier", dict, {"means": Array("means", ("types", "factors"))}),
    "view": Record("view", dict, {"axes": Array("axes", ("factors", "axes")), "offset": Array("offset", ("axes",))}),
    "anchors": Record(
        "anchors",
        dict,
        {
            "classes": Array("classes", ("cells",), int, index_of="types"),
            "batches": Array("batches", ("cells",), int, least=0),
            "trust": Array("trust", ("cells",), least=1e-9),
            "data": Array("data", ("values",), least=1e-30),
            "indices": Array("indices", ("values",), int, index_of="genes"),
            "indptr": Array("indptr", ("pointers",), int, least=0),
        },
    ),
}


def model_to_format_2(entry: Entry, summarise: Callable[..., dict[str, Any]]) -> Entry:
    """Format 1 kept up to 3,000 cells to relearn from, which `summarise` sums up. W and the embedding's space stay."""
    old = Record(None, dict, _MODEL_1).decode(entry, "", {})
    cells, n_genes, n_types = old["anchors"], len(old["genes"]), len(old["classes"])
    linear = sparse.csr_matrix((cells["data"], cells["indices"], cells["indptr"]), (len(cells["trust"]), n_genes))
    linear.check_format()
    classes = Classes(cells["classes"], n_types)
    if not classes.sizes.all() or not np.diff(linear.indptr).all():
        raise FieldError("has a type with no cell, or a cell with no value, in 'anchors'")
    usage, (axes, offset) = np.maximum(old["classifier"]["means"], 0), old["view"].values()
    lda, principal = slice(n_types - 1), slice(n_types - 1, None)
    positions = (usage @ axes + offset)[:, lda]
    dropped = {"anchors", "classifier", "fold_W", "novelty", "view"}
    return {key: value for key, value in entry.items() if key not in dropped} | {
        **summarise(linear.astype(np.float32), classes, Classes.of(cells["batches"]), cells["trust"]),
        "profile_genes": old["genes"],
        "in_W": np.ones(n_genes, dtype=bool),
        "levels": np.array([str(entry["params"]["label_key"])], dtype=object),
        "lineages": old["classes"][:, None],
        "type_usage": usage,
        "embedding": {"positions": positions, "axes": axes[:, principal], "offset": offset[principal]},
    }


def model_to_format_3(entry: Entry) -> Entry:
    """Format 2 had no library sizes. The id stays, since results and trees have recorded it."""
    profiles = entry["profiles"]
    detection, shares = np.asarray(profiles["detection"]), np.asarray(profiles["shares"])
    # A cell that shows a rare gene has one count of it.
    is_rare = detection <= np.maximum(0.1, 1.01 / np.asarray(profiles["sizes"]))[:, None]
    depths = ((detection * is_rare).sum(axis=1) + 1e-6) / ((shares * is_rare).sum(axis=1) + 1e-9)
    return {**entry, "profiles": {"library_sizes": depths, **profiles}}
