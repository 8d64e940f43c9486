"""What a fit and a projection write to an AnnData, and reading it back."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._arguments import chosen_key
from ..._data import entries, slots
from ..._data.access import Slots, in_memory, obs_column
from ..._data.classes import Classes
from ..._data.colors import default_colors
from ..._data.csr import Block
from ..._data.entries import check_fingerprint, fingerprint_column, fingerprints
from ..._data.matrix.blocks import map_blocks
from ..._data.matrix.source import var_positions
from ..._messages import Transcript
from ..labels import LEVEL_CONFIDENCE, REASONS, LabelTree, PerCell
from ..lineage import LINEAGES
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
        if any(name.endswith(slots.best_match("")) for name in map(str, adata.obs.columns)):
            raise KeyError("There are labels but no factors. Run `cms.tl.project` without `labels_only=True`.")
        raise KeyError("There are no CellMentor factors in `obsm`. Run `cms.tl.project` or `cms.tl.cellmentor` first.")
    key = chosen_key(key, keys, slots.MODEL, "set of CellMentor factors")
    check_fingerprint(adata, key, entries.factors_id(adata, key))
    return key


@dataclass(frozen=True)
class Projection:
    """The probabilities of a projected AnnData, and which of its cells got a type."""

    key: str
    classes: np.ndarray
    label_tree: LabelTree
    level_confidence: float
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
    record = in_memory(adata.uns[needed["uns"]])
    classes = record.get("classes", np.array([]))
    return Projection(
        key,
        classes,
        LabelTree(record.get("lineages", classes[:, None])),
        record.get("params", {}).get("level_confidence", LEVEL_CONFIDENCE),
        np.asarray(adata.obsm[needed["obsm"]]),
        np.asarray(obs_column(adata, needed["obs"], "key") != slots.UNKNOWN),
    )


def checked_probabilities(adata: AnnData, projection: Projection) -> np.ndarray:
    """Return the probabilities, zero for cells with no counts, unless their columns are not the recorded types."""
    probabilities, best_match = projection.probabilities, slots.best_match(projection.key)
    is_sound, has_counts = len(projection.classes) == probabilities.shape[1], np.ones(adata.n_obs, dtype=bool)
    if is_sound and best_match in adata.obs.columns:
        matches = pd.Index(obs_column(adata, best_match, "key"), dtype=object)
        recorded, has_counts = pd.Index(projection.classes).get_indexer(matches), matches.notna()
        is_sound = bool(((recorded < 0) | (recorded == probabilities.argmax(axis=1))).all())
    if not is_sound:
        raise ValueError(
            f"`obsm[{slots.probabilities(projection.key)!r}]` disagrees with `obs[{best_match!r}]`, as after an edit, "
            "or `anndata.concat` of cells that different models have labelled. Run `cms.tl.project` again."
        )
    return probabilities * has_counts[:, None]


def factor_slots(adata: AnnData, key: str, model: NamedModel, found: PerCell, gene_symbols: str | None) -> Slots:
    """Return what a fit and a projection both write, with every other slot of an earlier projection removed."""
    basis, loadings = model.model.basis, None
    if "factors" in found:
        loadings = np.vstack([basis, np.zeros_like(basis[:1])])[var_positions(adata, model.genes, gene_symbols)]
    columns = slots.projection_columns(key)
    return {
        "obs": dict.fromkeys(columns) | fingerprint_column(key, "model", model.id, adata.n_obs),
        "obsm": {
            slots.factors(key): found.get("factors"),
            slots.discriminant(key): found.get("embedding") if model.writes_embedding else None,
            slots.probabilities(key): None,
            **dict.fromkeys(_stale_layouts(adata, key, model.id)),
        },
        "varm": {key: loadings},
        "uns": dict.fromkeys([slots.projection(key), *map(slots.colors, columns)]),
    }


def _stale_layouts(adata: AnnData, key: str, model_id: str) -> list[str]:
    """Return the layouts that another model has placed the cells in, and their copies."""
    copies = [name for name in adata.obsm if name.startswith(slots.placed(key, ""))]
    if not copies or fingerprints(adata, key) == [("model", model_id)]:
        return []
    return [*copies, *(name.removeprefix(slots.placed(key, "")) for name in copies)]


def label_columns(key: str, model: NamedModel, found: PerCell) -> dict[str, Any]:
    is_known = found["reasons"] < 0
    columns = fingerprint_column(key, "model", model.id, len(is_known)) | {
        slots.best_match(key): pd.Categorical.from_codes(found["best"], model.classes),
        slots.label(key): labels_or_unknown(model.label_tree, found["best"], found["levels"], is_known),
        slots.confidence(key): found["confidence"],
        slots.novelty(key): found["novelty"],
        slots.reason(key): pd.Categorical.from_codes(found["reasons"], REASONS),
        slots.lineage(key): pd.Categorical.from_codes(found["lineage"], LINEAGES[:-1]),
    }
    if len(model.levels) > 1:
        levels = np.where(is_known, found["levels"], -1)
        columns[slots.level(key)] = pd.Categorical.from_codes(levels, model.levels, ordered=True)
    return columns


def projection_record(
    key: str, model: NamedModel, measured: np.ndarray, params: dict[str, Any], messages: Transcript
) -> dict[str, Any]:
    labels = labels_or_unknown(model.label_tree, *np.zeros((3, 0), dtype=int)).categories
    colors = default_colors(labels, None if model.colors is None else dict(model.colors))
    measured = measured[model.model.in_basis]
    return {
        slots.colors(slots.label(key)): colors,
        slots.colors(slots.best_match(key)): colors[labels.get_indexer(model.classes)],
        slots.projection(key): {
            "model_id": model.id,
            "classes": model.classes,
            "levels": model.levels,
            "lineages": model.label_tree.paths,
            "factor_names": model.factor_names,
            "typical_usage": model.model.typical_usage.mean(axis=0),
            "values": params["values"],
            "coverage": float(measured.mean()),
            "missing_genes": model.genes[~measured],
            "notes": np.array(messages.notes, dtype=object),
            "warnings": np.array(messages.warnings, dtype=object),
            "params": params,
        },
    }


def labels_or_unknown(
    label_tree: LabelTree, best: np.ndarray, levels: np.ndarray, is_known: np.ndarray
) -> pd.Categorical:
    """Name each cell's type at its level. Each label stands before those below it, and "Unknown" is the last."""
    codes, names = pd.factorize(np.array([name or None for name in label_tree.paths.flat], dtype=object))
    codes = np.where(is_known, codes.reshape(label_tree.paths.shape)[best, levels], len(names))
    return pd.Categorical.from_codes(codes, [*names, slots.UNKNOWN])


def default_label_key(adata: AnnData, key: str) -> str:
    """Return the column with a query's projected labels, or with those that a reference was fitted on."""
    if slots.label(key) in adata.obs.columns:
        return slots.label(key)
    if key in entries.stored_keys(adata, entries.MODEL):
        return str(np.atleast_1d(in_memory(adata.uns[key]["params"]["label_key"]))[-1])
    raise KeyError(f"`obs[{slots.label(key)!r}]` is gone. Pass the column with the cell types as `label_key=`.")


def mean_usage(samples: pd.Categorical, factors: Any, n_jobs: int | None) -> np.ndarray:
    totals = np.zeros((len(samples.categories), factors.shape[1]))
    for codes, sums in map_blocks(factors, _sum_by_sample, samples.codes, n_jobs=n_jobs, task="Aggregating"):
        totals[codes[codes >= 0]] += sums[codes >= 0]
    return totals / samples.value_counts().to_numpy()[:, None]


def _sum_by_sample(block: Block, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.unique(codes), Classes.of(codes).sums(block, np.ones(len(codes)))
