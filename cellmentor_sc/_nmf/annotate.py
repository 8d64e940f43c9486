"""From the usage of a whole query to its view, probabilities and novelty."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._runtime import Threads, row_slices
from .classes import Classes
from .model import Model
from .nnls import Projector
from .shifts import Shifts, estimate_shifts

_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Annotation:
    """One row for each cell."""

    view: np.ndarray
    probabilities: np.ndarray
    novelty: np.ndarray


def annotate(
    model: Model, usage: np.ndarray, n_genes: np.ndarray, batches: Classes | None, pool: Threads
) -> Annotation:
    """Classify each cell by itself or, given batches, after moving it back by its batch's shift."""
    classifier, n_cells = model.classifier, len(usage)
    if batches is None:
        shifts = Shifts(np.zeros((1, *classifier.means.shape)), np.zeros((1, len(classifier.means))))
        members = [np.arange(n_cells)]
    else:
        shifts = estimate_shifts(usage, n_genes, batches, classifier, Projector(model.basis).gram)
        members = batches.members()
    result = Annotation(
        np.empty((n_cells, len(model.view.offset)), dtype=np.float32),
        np.empty((n_cells, len(classifier.means)), dtype=np.float32),
        np.empty(n_cells, dtype=np.float32),
    )

    def fill(job: tuple[int, np.ndarray]) -> None:
        batch, cells = job
        own, moves = usage[cells].astype(np.float64), shifts.moves[batch]
        probabilities = classifier.probabilities(
            classifier.scores(own, moves), n_genes[cells], shifts.log_priors[batch]
        )
        corrected = own - probabilities @ moves
        result.view[cells] = model.view(corrected)
        result.probabilities[cells] = probabilities
        result.novelty[cells] = classifier.novelty(corrected, probabilities.argmax(axis=1))

    pool.map(
        fill,
        ((batch, cells[rows]) for batch, cells in enumerate(members) for rows in row_slices(len(cells), _BLOCK_ROWS)),
    )
    return result
