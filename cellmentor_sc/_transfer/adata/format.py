"""A CellMentor model as an entry of `uns`. `docs/model-format.md` describes each field."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, sparse

from ..._data import entries, slots
from ..._data.classes import Classes
from ..._messages import listed, quoted
from ..._nmf import rank
from ..._nmf.normalisation import Normalisation
from ..._runtime import threads
from ..._store.codec import Array, Entry, FieldError, Format, Record
from ..._store.migrations import model_to_format_2, model_to_format_3
from ..classifier import ProbabilityCalibration
from ..embedding import LdaEmbedding
from ..labels import LabelTree
from ..model import Model
from ..placement import FEWEST_IN_A_LANDMARK, Layout
from ..profiles import GeneChoice, Profiles, Reference
from ..train import fit_types

_NO_PART_OF_THE_ID = {"id", "confusion", "held_out_by_batch", "colors", "umap"}


@dataclass(frozen=True)
class NamedModel:
    """A model with its names. `genes` are the rows of W.

    `confusion` counts the reference's given against called types, out of fold, and `held_out_by_batch` marks the types
    whose whole batches were held out, if that is on record. `colors` has a row of label and colour for each label that
    had one. `umap` has landmarks of the reference's layout.
    """

    model: Model
    id: str
    profile_genes: np.ndarray
    classes: np.ndarray
    levels: np.ndarray
    label_tree: LabelTree
    factor_names: np.ndarray
    writes_embedding: bool
    confusion: np.ndarray
    colors: np.ndarray | None
    umap: Layout | None = None
    held_out_by_batch: np.ndarray | None = None

    @property
    def genes(self) -> np.ndarray:
        return self.profile_genes[self.model.in_basis]


def identified(named: NamedModel) -> NamedModel:
    """Give a model its id: a hash of every field that a result depends on."""
    digest = hashlib.sha256()

    def add(value: Any) -> None:
        if isinstance(value, dict):
            for key in sorted(value):
                add(value[key])
        else:
            array = np.asarray(value)
            digest.update(repr(array.tolist()).encode() if array.dtype.kind in "OU" else array.astype("<f4").tobytes())

    add({key: value for key, value in MODEL_FORMAT.record.encode(named).items() if key not in _NO_PART_OF_THE_ID})
    return replace(named, id=digest.hexdigest()[:16])


def factor_names(model: Model, classes: np.ndarray) -> np.ndarray:
    """Name one factor after each type, by who uses it, and mark the others as spare."""
    usage = model.typical_usage * np.linalg.norm(model.basis, axis=0)
    types, factors = optimize.linear_sum_assignment(usage**2 / (usage.sum(axis=0) + 1e-30), maximize=True)
    owners = dict(zip(factors, classes[types], strict=True))
    return np.array([f"F{at + 1} {owners.get(at, slots.SPARE)}" for at in range(usage.shape[1])], dtype=object)


def rank_entry(estimate: rank.RankEstimate) -> dict[str, Any]:
    return {**asdict(estimate), "variance_model": "quadratic" if estimate.quadratic_share else "poisson"}


def _table(key: str) -> Array:
    return Array(key, ("types", "profile genes"), least=0)


_PROFILES = {
    "sizes": Array("sizes", ("types",), least=1e-9),
    "means": _table("means"),
    "variances": _table("variances"),
    "detection": _table("detection"),
    "shares": _table("shares"),
    "priority": Array("priority", ("profile genes",), least=0),
    "covariation": Array("covariation", ("profile genes", "axes")),
    "library_sizes": Array("library_sizes", ("types",), least=1e-30),
}
_CALIBRATION = {
    "reliability": Array("reliability", ("types",), least=0, most=1),
    "inverse_temperature": Array("inverse_temperature", least=1e-9),
}
_NORMALISATION = {
    "total": Array("total", least=1e-9),
    "gene_scales": Array("gene_scales", ("genes",), least=0),
    "length": Array("length", least=1e-9),
}
_EMBEDDING = {
    "positions": Array("positions", ("types", "discriminant axes")),
    "axes": Array("axes", ("factors", "principal axes")),
    "offset": Array("offset", ("principal axes",)),
}
_LANDMARKS = {
    "coordinates": Array("coordinates", ("landmarks", "coordinates")),
    "positions": Array("positions", ("landmarks", "dimensions")),
    "sizes": Array("sizes", ("landmarks",), int, least=FEWEST_IN_A_LANDMARK),
}
UMAP = Record("umap", Layout, _LANDMARKS, optional=True)
_MODEL: dict[str, Any] = {
    "profiles": Record("profiles", Profiles, _PROFILES),
    "calibration": Record("calibration", ProbabilityCalibration, _CALIBRATION),
    "in_basis": Array("in_W", ("profile genes",), bool),
    "basis": Array("W", ("genes", "factors"), least=0),
    "normalisation": Record("scaling", Normalisation, _NORMALISATION),
    "typical_usage": Array("type_usage", ("types", "factors"), least=0),
    "embedding": Record("embedding", LdaEmbedding, _EMBEDDING),
}
_NAMED_MODEL: dict[str, Any] = {
    "id": Array("id", dtype=str),
    "genes": Array("genes", ("genes",), str),
    "profile_genes": Array("profile_genes", ("profile genes",), str),
    "classes": Array("classes", ("types",), str),
    "levels": Array("levels", ("levels",), str),
    "label_tree": Record(None, LabelTree, {"paths": Array("lineages", ("types", "levels"), str)}),
    "factor_names": Array("factor_names", ("factors",), str),
    "writes_embedding": Array("writes_view", dtype=bool),
    "confusion": Array("confusion", ("types", "types"), int, least=0),
    "colors": Array("colors", ("coloured labels", 2), str, optional=True),
    "umap": UMAP,
    "held_out_by_batch": Array("held_out_by_batch", ("types",), bool, optional=True),
    "model": Record(None, Model, _MODEL),
}


def _named_model(genes: np.ndarray, **parts: Any) -> NamedModel:
    named = NamedModel(**parts)
    if not np.array_equal(named.genes, genes):
        raise FieldError("has other names in 'genes' than 'in_W' marks in 'profile_genes'")
    if len(named.classes) < 2 or not np.array_equal(named.label_tree.finest, named.classes):
        raise FieldError("has other types in 'classes' than in 'lineages'")
    if not named.model.profiles.n_markers or not named.model.profiles.is_expressed.any():
        raise FieldError("has no marker in 'profiles/priority' or 'profiles/detection'")
    embedding, n_factors = named.model.embedding, len(named.factor_names)
    n_axes = embedding.positions.shape[1] + len(embedding.offset) if named.writes_embedding else n_factors
    if named.umap is not None and (not named.umap.positions.size or named.umap.coordinates.shape[1] != n_axes):
        raise FieldError(f"has no landmarks on its own {n_axes:,} axes in 'umap/coordinates' and 'umap/positions'")
    return named


def _summarised(linear: sparse.csr_matrix, classes: Classes, batches: Classes, weights: np.ndarray) -> dict[str, Any]:
    """Return the fields that are learned from labelled cells, with every gene as a marker."""
    is_given, everything = np.ones(len(weights), dtype=bool), np.ones(linear.shape[1], dtype=bool)
    reference = Reference(linear, classes, batches, weights, is_given)
    with threads(1) as pool:
        types = fit_types(reference, GeneChoice(everything, everything), pool, reweigh=False)
        return {
            "profiles": _MODEL["profiles"].encode(types.profiles),
            "calibration": _MODEL["calibration"].encode(types.calibration),
            "confusion": types.confusion(pool)[0],
        }


def gene_choice(priority: np.ndarray, genes: np.ndarray, params: Mapping[str, Any]) -> GeneChoice:
    """Return the choice of genes that a stored model was fitted with. A mask has left no gene but markers."""
    if (priority[priority > 0] >= 1).all() and ("mask_var" in params or (priority > 0).all()):
        return GeneChoice(priority > 0, priority > 0)
    return GeneChoice(pd.Index(genes).isin(np.ravel(params.get("include", []))), np.ones(len(genes), dtype=bool))


def _rated(entry: Entry, tables: np.ndarray) -> np.ndarray:
    profiles = entry["profiles"]
    genes = gene_choice(np.asarray(profiles["priority"]), entry["profile_genes"], entry.get("params", {}))
    return genes.priority(tables, np.asarray(profiles["sizes"]))


MODEL_FORMAT: Format[NamedModel] = Format(
    entries.MODEL,
    Record(None, _named_model, _NAMED_MODEL),
    [partial(model_to_format_2, summarise=_summarised), partial(model_to_format_3, rate=_rated)],
)


def model_summary(entry: Entry) -> dict[str, str]:
    """Check a model, and describe it in a few lines."""
    named = MODEL_FORMAT.decode(entry)
    params, sizes = entry.get("params", {}), named.confusion.sum(axis=1)
    summary = {"types": listed(named.classes)}
    if len(named.levels) > 1:
        counts = (len(set(labels) - {""}) for labels in named.label_tree.paths.T)
        summary["levels"] = ", ".join(f"{level!r} ({n} labels)" for level, n in zip(named.levels, counts, strict=True))
    summary["genes"] = f"{len(named.genes):,} markers, among {len(named.profile_genes):,} genes such as "
    summary["genes"] += quoted(named.profile_genes[named.model.profiles.priority.argsort()[:-4:-1]])
    origin = f"{named.model.profiles.sizes.sum():,.0f} cells, labelled by {quoted(named.levels)}"
    if isinstance(params, Mapping) and "batch_key" in params:
        origin += f", in batches by {str(params['batch_key'])!r}"
    summary["made on"] = origin
    if "origin" in entry:
        summary["origin"] = str(entry["origin"])
    if named.umap is not None:
        summary["UMAP"] = f"{len(named.umap.sizes):,} landmarks, for `cms.tl.project_embedding`"
    if sizes.any():
        summary["held out"] = f"{named.confusion.trace() / sizes.sum():.0%} of its cells get their own type"
    return summary
