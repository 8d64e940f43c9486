"""A CellMentor model as an entry of `uns`. `docs/model-format.md` describes each field."""

from __future__ import annotations

import hashlib
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..._nmf import rank
from ..._nmf.classes import N_FOLDS, Classes
from ..._nmf.markers import gene_scores
from ..._nmf.normalisation import Normalisation
from ..._transfer.classifier import Classifier
from ..._transfer.lda import LdaEmbedding
from ..._transfer.model import Model, Reference
from ..._transfer.novelty import Novelty
from ..stored import entries
from ..stored.codec import Array, Custom, Entry, Format, Record, Sizes

_GENES_IN_A_NAME = 3


@dataclass(frozen=True)
class NamedModel:
    """A model with the names of its genes and classes."""

    model: Model
    genes: np.ndarray
    classes: np.ndarray
    id: str
    factor_names: np.ndarray
    writes_embedding: bool


def named(model: Model, genes: np.ndarray, classes: np.ndarray, *, writes_embedding: bool) -> NamedModel:
    """Give a new model its id, and each factor a name from its top genes."""
    digest = hashlib.sha256("\0".join(genes).encode() + model.basis.astype("<f4").tobytes()).hexdigest()
    tops = np.argsort(-gene_scores(model.basis, model.novelty.centre), axis=0, kind="stable")[:_GENES_IN_A_NAME].T
    names = [" ".join([f"F{number}", *genes[top]]) for number, top in enumerate(tops, start=1)]
    return NamedModel(model, genes, classes, digest[:16], np.array(names, dtype=object), writes_embedding)


def _encode_anchors(anchors: Reference) -> dict[str, Any]:
    linear = anchors.linear
    return {
        "data": linear.data,
        "indices": linear.indices.astype(np.min_scalar_type(linear.shape[1])),
        "indptr": linear.indptr,
        "classes": anchors.classes.codes,
        "batches": anchors.batches.codes,
        "folds": anchors.folds,
        "trust": anchors.label_weights,
    }


def _decode_anchors(cells: Entry, path: str, sizes: Sizes) -> Reference:
    return Reference(
        sparse.csr_matrix((cells["data"], cells["indices"], cells["indptr"]), (len(cells["folds"]), sizes["genes"])),
        Classes(cells["classes"], sizes["types"]),
        Classes(cells["batches"], int(cells["batches"].max()) + 1),
        cells["folds"],
        cells["trust"],
    )


_NORMALISATION = {
    "total": Array("total", least=0),
    "gene_scales": Array("gene_scales", ("genes",)),
    "length": Array("length"),
}
_CLASSIFIER = {
    "means": Array("means", ("types", "factors")),
    "axes": Array("axes", ("factors", "axes")),
    "inverse_temperature": Array("sharpness", least=0),
    "typical_genes": Array("typical_genes", least=1),
    "depth_exponent": Array("depth_exponent", least=0),
}
_NOVELTY = {
    "centre": Array("centre", ("factors",)),
    "signatures": Array("signatures", ("types", "factors")),
    "allowances": Array("allowances", ("types",), least=0),
    "profiles": Array("profiles", ("types", "factors")),
    "profile_means": Array("profile_means", ("types",)),
    "resemblances": Array("resemblances", ("types",), least=0),
    "n_genes": Array("n_genes", dtype=int, least=1),
    "length": Array("length", least=0),
}
_MODEL: dict[str, Any] = {
    "normalisation": Record("scaling", Normalisation, _NORMALISATION),
    "basis": Array("W", ("genes", "factors"), least=0),
    "fold_bases": Array("fold_W", (N_FOLDS, "genes", "factors"), least=0),
    "anchors": Custom("anchors", _encode_anchors, _decode_anchors),
    "classifier": Record("classifier", Classifier, _CLASSIFIER),
    "novelty": Record("novelty", Novelty, _NOVELTY),
    "embedding": Record(
        "view", LdaEmbedding, {"axes": Array("axes", ("factors", "axes")), "offset": Array("offset", ("axes",))}
    ),
}
_NAMED_MODEL: dict[str, Any] = {
    "id": Array("id", dtype=str),
    "genes": Array("genes", ("genes",), str),
    "classes": Array("classes", ("types",), str),
    "factor_names": Array("factor_names", ("factors",), str),
    "writes_embedding": Array("writes_view", dtype=bool),
    "model": Record(None, Model, _MODEL),
}
MODEL_FORMAT: Format[NamedModel] = Format(entries.MODEL, Record(None, NamedModel, _NAMED_MODEL))


def rank_entry(estimate: rank.RankEstimate) -> dict[str, Any]:
    """Return an estimate as it is stored."""
    return {**asdict(estimate), "variance_model": "quadratic" if estimate.quadratic_share else "poisson"}
