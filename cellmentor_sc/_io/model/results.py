"""What a fit and a projection write to an AnnData, and reading it back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..._arguments import chosen_key
from ..._transfer.predict import Assignment, Prediction
from ..._transfer.projection import Projected
from .. import slots
from ..access import in_memory, obs_column
from ..colors import default_colors
from ..matrix.blocks import Block, map_blocks
from ..matrix.source import var_positions
from ..stored import entries
from .format import NamedModel


def factor_keys(adata: AnnData) -> list[str]:
    """Return the key of each model that has written factors, also after `concat` has dropped its record in `uns`."""
    keys = [name.removeprefix(slots.factors("")) for name in adata.obsm if name.startswith(slots.factors(""))]
    return [
        key
        for key in sorted(keys)
        if key == slots.MODEL or entries.factors_id(adata, key) or slots.best_match(key) in adata.obs.columns
    ]


def factors_key(adata: AnnData, key: str | None) -> str:
    """Return `key` if it has factors, or else the default or the only key that has."""
    keys = factor_keys(adata)
    if not keys:
        raise KeyError("There are no CellMentor factors in `obsm`. Run `cms.tl.project` or `cms.tl.cellmentor` first.")
    return chosen_key(key, keys, slots.MODEL, "set of CellMentor factors")


@dataclass(frozen=True)
class Projection:
    """The probabilities of a projected AnnData, and which of its cells got a type."""

    key: str
    classes: np.ndarray
    probabilities: np.ndarray
    is_known: np.ndarray


def read_projection(adata: AnnData, key: str | None) -> Projection:
    """Read the projection under `key`, or else the default or the only one."""
    key = factors_key(adata, key)
    needed = {"uns": slots.projection(key), "obsm": slots.probabilities(key), "obs": slots.label(key)}
    for attribute, name in needed.items():
        if name not in getattr(adata, attribute):
            raise KeyError(
                f"`{attribute}[{name!r}]` is missing. Run `cms.tl.project` first. If you did, it is gone: "
                "`anndata.concat` drops `uns` unless it is given `uns_merge='first'`."
            )
    return Projection(
        key,
        in_memory(adata.uns[needed["uns"]].get("classes", np.array([]))),
        np.asarray(adata.obsm[needed["obsm"]]),
        np.asarray(obs_column(adata, needed["obs"], "key") != slots.UNKNOWN),
    )


def checked_probabilities(adata: AnnData, projection: Projection) -> np.ndarray:
    """Return the probabilities, zero for cells with no counts, unless their columns are not the recorded types."""
    probabilities, best_match = projection.probabilities, slots.best_match(projection.key)
    is_sound = len(projection.classes) == probabilities.shape[1]
    if is_sound and best_match in adata.obs.columns:
        recorded = pd.Index(projection.classes).get_indexer(
            pd.Index(obs_column(adata, best_match, "key"), dtype=object)
        )
        is_sound = bool(((recorded < 0) | (recorded == probabilities.argmax(axis=1))).all())
    if not is_sound:
        raise ValueError(
            f"`obsm[{slots.probabilities(projection.key)!r}]` disagrees with `obs[{best_match!r}]`, as after an edit, "
            "or `anndata.concat` of cells that different models have labelled. Run `cms.tl.project` again."
        )
    return probabilities * np.asarray(adata.obsm[slots.factors(projection.key)]).any(axis=1, keepdims=True)


def factor_slots(
    adata: AnnData, key: str, model: NamedModel, usage: Projected, prediction: Prediction, gene_symbols: str | None
) -> dict[str, dict[str, Any]]:
    """Return what a fit and a projection both write, with every other slot of an earlier projection removed."""
    basis = model.model.basis
    loadings = np.vstack([basis, np.zeros_like(basis[:1])])[var_positions(adata, model.genes, gene_symbols)]
    columns = slots.projection_columns(key)
    return {
        "obs": dict.fromkeys(columns),
        "obsm": {
            slots.factors(key): usage.factors,
            slots.discriminant(key): prediction.embedding if model.writes_embedding else None,
            slots.probabilities(key): None,
        },
        "varm": {key: loadings},
        "uns": dict.fromkeys([slots.projection(key), *map(slots.colors, columns)]),
    }


def add_label_slots(
    written: dict[str, dict[str, Any]], key: str, labels: pd.Categorical, assignment: Assignment, prediction: Prediction
) -> None:
    """Add what only a projection writes."""
    colors = default_colors(labels.categories)
    written["obsm"][slots.probabilities(key)] = prediction.probabilities
    written["obs"] |= {
        slots.best_match(key): pd.Categorical.from_codes(assignment.best, labels.categories[:-1]),
        slots.label(key): labels,
        slots.confidence(key): assignment.confidence,
        slots.novelty(key): prediction.novelty,
    }
    written["uns"] |= {slots.colors(slots.label(key)): colors, slots.colors(slots.best_match(key)): colors[:-1]}


def labels_or_unknown(codes: np.ndarray, is_known: np.ndarray, classes: np.ndarray) -> pd.Categorical:
    """Name each cell's class, with "Unknown" as the last category."""
    return pd.Categorical.from_codes(np.where(is_known, codes, len(classes)), [*classes, slots.UNKNOWN])


def default_label_key(adata: AnnData, key: str) -> str:
    """Return the column with a query's projected labels, or with those that a reference was fitted on."""
    if slots.label(key) in adata.obs.columns:
        return slots.label(key)
    if key in entries.stored_keys(adata, entries.MODEL):
        return str(in_memory(adata.uns[key]["params"]["label_key"]))
    raise KeyError(f"`obs[{slots.label(key)!r}]` is gone. Pass the column with the cell types as `label_key=`.")


def mean_usage(samples: pd.Categorical, factors: Any, n_jobs: int | None) -> np.ndarray:
    """Average the factors of each sample's cells."""
    totals = np.zeros((len(samples.categories), factors.shape[1]))
    for codes, sums in map_blocks(factors, _sum_by_sample, samples.codes, n_jobs=n_jobs, description="Aggregating"):
        totals[codes[codes >= 0]] += sums[codes >= 0]
    return totals / samples.value_counts().to_numpy()[:, None]


def _sum_by_sample(block: Block, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    present, rows = np.unique(codes, return_inverse=True)
    return present, sparse.csr_array((np.ones(len(rows)), (rows, np.arange(len(rows))))) @ block
