"""From the cells of a query to their usage, their probabilities and their embedding."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy import sparse

from ..._nmf.classes import Classes
from ..._nmf.normalisation import Normalisation
from ..._nmf.products import times
from ..._runtime import threads
from ..._transfer.model import Model
from ..._transfer.predict import Prediction, predict
from ..._transfer.projection import Projected
from ..._transfer.residual_pcs import MOST_CELLS, N_RESIDUAL_PCS, fit_residual_pcs, unexplained
from ..labels import Labels
from ..matrix.cells import Cells
from ..matrix.sample import Sample


def predicted(usage: Projected, model: Model, batches: Labels | None, n_jobs: int | None) -> Prediction:
    """Return the view, the probabilities and the novelty of every cell."""
    groups = None if batches is None else Classes(batches.codes, len(batches.names))
    with threads(n_jobs) as pool:
        return predict(model, usage, groups, pool)


def fill_residual_pcs(
    prediction: Prediction,
    cells: Cells,
    usage: Projected,
    normalise: Normalisation,
    batches: Labels,
    n_jobs: int | None,
) -> None:
    """Find the axes on a sample, and write every cell's place on them in the last columns of the view."""
    groups, seen = Classes(batches.codes, len(batches.names)), np.flatnonzero(usage.n_genes)
    if not len(seen):
        return
    rows = usage.even_sample(groups, MOST_CELLS)
    sample = Sample(cells, rows).read(np.ones(len(cells.genes), dtype=bool), n_jobs)
    with threads(1):
        axes = fit_residual_pcs(normalise(sample), prediction.probabilities[rows], groups.subset(rows))
    places = np.concatenate(
        list(cells.map(partial(_along, normalise, axes), n_jobs=n_jobs, description="Placing cells"))
    )
    with threads(1):
        prediction.embedding[seen, -N_RESIDUAL_PCS:] = unexplained(
            places[seen], prediction.probabilities[seen], groups.subset(seen)
        )


def _along(normalise: Normalisation, axes: np.ndarray, linear: sparse.csr_matrix) -> np.ndarray:
    return times(normalise(linear), axes)
