"""A CellMentor model as an entry of `uns`. `docs/model-format.md` describes each field."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from .._nmf.classes import Classes
from .._nmf.classifier import Classifier
from .._nmf.discriminant import View
from .._nmf.model import Model, Reference
from .._nmf.naming import gene_scores
from .._nmf.novelty import Novelty
from .._nmf.preparation import Preparation
from . import stored

Part = TypeVar("Part", Preparation, Classifier, Novelty, View)

_GENES_IN_A_NAME = 3


@dataclass(frozen=True)
class NamedModel:
    """A model with the names of its genes and classes."""

    model: Model
    genes: np.ndarray
    classes: np.ndarray
    id: str
    factor_names: np.ndarray
    writes_view: bool


def named(model: Model, genes: np.ndarray, classes: np.ndarray, *, writes_view: bool) -> NamedModel:
    """Give a new model its id, and each factor a name from its top genes."""
    digest = hashlib.sha256("\0".join(genes).encode() + model.basis.astype("<f4").tobytes()).hexdigest()
    tops = np.argsort(-gene_scores(model.basis, model.novelty.centre), axis=0, kind="stable")[:_GENES_IN_A_NAME].T
    names = [" ".join([f"F{number}", *genes[top]]) for number, top in enumerate(tops, start=1)]
    return NamedModel(model, genes, classes, digest[:16], np.array(names, dtype=object), writes_view)


def to_entry(named_model: NamedModel) -> dict[str, Any]:
    """Return the fields that a projection needs."""
    model, anchors = named_model.model, named_model.model.anchors
    return {
        **stored.MODEL.header(),
        "id": named_model.id,
        "genes": named_model.genes,
        "classes": named_model.classes,
        "factor_names": named_model.factor_names,
        "writes_view": named_model.writes_view,
        "W": model.basis,
        "fold_W": model.fold_bases,
        "scaling": dict(vars(model.preparation)),
        "classifier": dict(vars(model.classifier)),
        "novelty": dict(vars(model.novelty)),
        "view": dict(vars(model.view)),
        "anchors": {
            "data": anchors.linear.data,
            "indices": anchors.linear.indices.astype(np.min_scalar_type(len(named_model.genes))),
            "indptr": anchors.linear.indptr,
            "classes": anchors.classes.codes,
            "batches": anchors.batches.codes,
            "folds": anchors.folds,
            "trust": anchors.trust,
        },
    }


def from_entry(entry: Mapping[str, Any]) -> NamedModel:
    """Rebuild the model."""
    try:
        genes, classes, cells = entry["genes"], entry["classes"], entry["anchors"]
        anchors = Reference(
            sparse.csr_matrix((cells["data"], cells["indices"], cells["indptr"]), (len(cells["folds"]), len(genes))),
            Classes(cells["classes"], len(classes)),
            Classes(cells["batches"], int(cells["batches"].max()) + 1),
            cells["folds"],
            cells["trust"],
        )
        model = Model(
            _part(Preparation, entry["scaling"]),
            entry["W"],
            entry["fold_W"],
            anchors,
            _part(Classifier, entry["classifier"]),
            _part(Novelty, entry["novelty"]),
            _part(View, entry["view"]),
        )
        return NamedModel(model, genes, classes, entry["id"], entry["factor_names"], entry["writes_view"])
    except KeyError as error:
        raise ValueError(
            f"The model lacks its field {error}, as after `anndata.concat` of objects with different models. "
            "Use the object that it was fitted on, or fit it again."
        ) from None


def _part(kind: type[Part], entry: Mapping[str, Any]) -> Part:
    return kind(**{field.name: entry[field.name] for field in fields(kind)})
