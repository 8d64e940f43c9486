"""Factors for every cell, block by block, and the slots that hold them."""

from __future__ import annotations

from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from ..._io import slots
from ..._io.labels import Labels
from ..._io.model_format import NamedModel
from ..._io.source import var_positions
from ..._nmf.annotate import Annotation, annotate
from ..._nmf.classes import Classes
from ..._nmf.model import Model
from ..._nmf.nnls import Projector
from ..._nmf.projection import Projected
from ..._runtime import threads


class BlockProjector:
    """The function of one block of rows. It holds no more of the model than a Dask worker needs."""

    def __init__(self, model: Model) -> None:
        self.prepare, self.project = model.preparation, Projector(model.basis)

    def __call__(self, linear: sparse.csr_matrix) -> Projected:
        prepared = self.prepare(linear)
        return Projected.of(prepared, self.project(prepared).astype(np.float32))


def annotated(usage: Projected, model: Model, batches: Labels | None, n_jobs: int | None) -> Annotation:
    """Return the view, the probabilities and the novelty of every cell."""
    groups = None if batches is None else Classes(batches.codes, len(batches.names))
    with threads(n_jobs) as pool:
        return annotate(model, usage, groups, pool)


def factor_slots(
    adata: AnnData, key: str, model: NamedModel, usage: Projected, annotation: Annotation, gene_symbols: str | None
) -> dict[str, dict[str, Any]]:
    """Return what a fit and a projection both write, with every other slot of an earlier projection removed."""
    basis = model.model.basis
    loadings = np.vstack([basis, np.zeros_like(basis[:1])])[var_positions(adata, model.genes, gene_symbols)]
    columns = slots.projection_columns(key)
    return {
        "obs": dict.fromkeys(columns),
        "obsm": {
            slots.factors(key): usage.factors,
            slots.discriminant(key): annotation.view if model.writes_view else None,
            slots.probabilities(key): None,
        },
        "varm": {key: loadings},
        "uns": dict.fromkeys([slots.projection(key), *map(slots.colors, columns)]),
    }
