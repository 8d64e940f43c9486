"""From the usage of a whole query to its view, probabilities and novelty."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._runtime import Threads, row_slices
from .classes import Classes
from .model import Model
from .own_axes import N_AXES
from .projection import Projected
from .shifts import Shifts, estimate_shifts

_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Annotation:
    """One row for each cell. The view ends in zeros, where a query's own axes may go, so that all views line up."""

    view: np.ndarray
    probabilities: np.ndarray
    novelty: np.ndarray


def annotate(model: Model, query: Projected, batches: Classes | None, pool: Threads) -> Annotation:
    """Classify each cell by itself or, given batches, after moving it back by its batch's shift."""
    classifier, n_cells = model.classifier, len(query.factors)
    if batches is None:
        shifts = Shifts(np.zeros((1, *classifier.means.shape)), np.zeros((1, len(classifier.means))))
        members = [np.arange(n_cells)]
    else:
        shifts = estimate_shifts(query, batches, model)
        members = batches.members()
    result = Annotation(
        np.zeros((n_cells, len(model.view.offset) + N_AXES), dtype=np.float32),
        np.empty((n_cells, len(classifier.means)), dtype=np.float32),
        np.empty(n_cells, dtype=np.float32),
    )

    def fill(job: tuple[int, np.ndarray]) -> None:
        batch, cells = job
        own, moves = query.subset(cells), shifts.moves[batch]
        scores = classifier.scores(own.factors, moves)
        probabilities = classifier.probabilities(scores, own.n_genes, shifts.log_priors[batch])
        own_shifts = probabilities @ moves
        result.view[cells, :-N_AXES] = model.view(own.factors - own_shifts)
        result.probabilities[cells] = probabilities
        result.novelty[cells] = model.novelty(own, probabilities.argmax(axis=1), own_shifts)

    pool.map(
        fill,
        ((batch, cells[rows]) for batch, cells in enumerate(members) for rows in row_slices(len(cells), _BLOCK_ROWS)),
    )
    return result
