"""From each older format of a tree or a model to the next. A step that needs a method is given it by its caller."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from .._data.classes import Classes
from .._data.privacy import (
    FEWEST_POOLED,
    FEWEST_UNROUNDED,
    are_bulk,
    are_small,
    pooled_runs,
    rounded,
    rounded_range,
    with_coarse_types,
    without_rare_genes,
    without_single_cells,
)
from .codec import Array, Entry, FieldError, Record

_LEVELS_POOLED = 3
_TABLES = ("means", "variances", "detection", "shares")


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


def tree_to_format_3(entry: Entry) -> Entry:
    """Format 2 did not record how far its usual rows lay, so only the range of all of them marks a row as outside."""
    return {**entry, "fence": np.inf}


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


_MODEL_2: dict[str, Any] = {
    "in_W": Array("in_W", ("profile genes",), bool),
    "W": Array("W", ("genes", "factors"), least=0),
    "type_usage": Array("type_usage", ("types", "factors"), least=0),
    "profiles": Record(
        "profiles",
        dict,
        {
            "sizes": Array("sizes", ("types",), least=1e-9),
            **{name: Array(name, ("types", "profile genes"), least=0) for name in _TABLES},
            "covariation": Array("covariation", ("profile genes", "axes")),
        },
    ),
}


def model_to_format_3(entry: Entry, rate: Callable[[Entry, np.ndarray], np.ndarray]) -> Entry:
    """Add library sizes, and take out what gives cells away. `rate` gives the genes' priority as markers.

    The id stays, since results and trees have recorded it.
    """
    old = Record(None, dict, _MODEL_2).decode(entry, "", {})
    profiles, sizes = old["profiles"], old["profiles"]["sizes"]
    exact = np.array([profiles[name] for name in _TABLES], dtype=np.float64)
    # A cell that shows a rare gene has one count of it.
    is_rare = exact[2] <= np.maximum(0.1, 1.01 / sizes)[:, None]
    depths = (exact[2].sum(axis=1, where=is_rare) + 1e-6) / (exact[3].sum(axis=1, where=is_rare) + 1e-9)
    is_bulk = are_bulk(exact, sizes)
    is_small = are_small(sizes) | is_bulk
    tables = with_coarse_types(without_single_cells(exact, sizes, is_small), sizes, is_small, is_bulk=is_bulk)
    tables = tables.astype(np.float32)
    profiles |= dict(zip(_TABLES, tables, strict=True)) | {"priority": rate(entry, tables)}
    profiles["library_sizes"] = entry["profiles"].get("library_sizes", rounded(depths))
    axes = _without_axes_of_cells(profiles["covariation"], exact, sizes)
    profiles["covariation"] = without_rare_genes(axes, sizes @ exact[2])
    if not is_small.any():
        return {**entry, "profiles": profiles}
    scales = rounded(np.asarray(entry["scaling"]["gene_scales"]))
    basis = _without_small_factors(old["W"], old["type_usage"], tables[0][:, old["in_W"]] * scales, is_small)
    return {**entry, "profiles": profiles, "W": basis, "scaling": {**entry["scaling"], "gene_scales": scales}}


def _without_axes_of_cells(axes: np.ndarray, tables: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Take out the axes that are single cells of a rare type. The genes that it alone shows point along those."""
    means, detection, weights = tables[0], tables[2], np.sqrt(sizes) / np.sqrt(sizes).sum()
    for row in np.flatnonzero((sizes > 1.5) & (sizes < FEWEST_UNROUNDED)):
        is_own = means[row] > 10 * np.delete(means, row, axis=0).max(axis=0)
        if is_own.any() and axes.size:
            variance = means[row, is_own] ** 2 @ (1 / np.maximum(detection[row, is_own], 1e-9) - 1)
            held, directions = np.linalg.eigh(axes[is_own].T @ axes[is_own])
            axes = axes @ directions[:, held <= 0.25 * weights[row] * variance / (sizes[row] - 1)]
    # A gene that only a small type shows would keep its cells' values here.
    is_small = are_small(sizes)
    return axes * (10 * means[~is_small].max(axis=0, initial=0) >= means[is_small].max(axis=0, initial=0))[:, None]


def _without_small_factors(basis: np.ndarray, usage: np.ndarray, means: np.ndarray, is_small: np.ndarray) -> np.ndarray:
    """Make each factor that a small type uses most anew, from what the other factors leave of its coarse profile."""
    owners, lengths = usage.argmax(axis=0), np.linalg.norm(usage @ basis.T, axis=1)
    basis = basis.copy()
    is_own = is_small[owners] & (usage[is_small].max(axis=0) > 2 * usage[~is_small].max(axis=0, initial=0))
    for factor in np.flatnonzero(is_own):
        own, profile = usage[owners[factor]], means[owners[factor]]
        profile = profile * lengths[owners[factor]] / max(np.linalg.norm(profile), 1e-30)
        left = np.maximum(profile - basis[:, ~is_own] @ own[~is_own], 0)
        basis[:, factor] = left * np.linalg.norm(basis[:, factor]) / max(np.linalg.norm(left), 1e-30)
    return basis
