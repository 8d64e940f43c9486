"""The columns of the view that are a query's own."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy import sparse

from ..._io.cells import Cells
from ..._io.labels import Labels
from ..._io.reference import Sample
from ..._nmf.annotate import Annotation
from ..._nmf.classes import Classes
from ..._nmf.own_axes import MOST_CELLS, N_AXES, fit_own_axes, unexplained
from ..._nmf.preparation import Preparation
from ..._nmf.products import times
from ..._nmf.projection import Projected
from ..._runtime import threads


def fill_own_axes(
    annotation: Annotation, cells: Cells, usage: Projected, prepare: Preparation, batches: Labels, n_jobs: int | None
) -> None:
    """Find the axes on a sample, and write every cell's place on them in the last columns of the view."""
    groups, seen = Classes(batches.codes, len(batches.names)), np.flatnonzero(usage.n_genes)
    if not len(seen):
        return
    rows = usage.even_sample(groups, MOST_CELLS)
    sample = Sample(cells, rows).read(np.ones(len(cells.genes), dtype=bool), n_jobs)
    with threads(1):
        axes = fit_own_axes(prepare(sample), annotation.probabilities[rows], groups.subset(rows))
    places = np.concatenate(list(cells.map(partial(_along, prepare, axes), n_jobs=n_jobs, description="Placing cells")))
    with threads(1):
        annotation.view[seen, -N_AXES:] = unexplained(places[seen], annotation.probabilities[seen], groups.subset(seen))


def _along(prepare: Preparation, axes: np.ndarray, linear: sparse.csr_matrix) -> np.ndarray:
    return times(prepare(linear), axes)
