"""From the usage of a whole query to its view, probabilities and novelty."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._nmf.classes import Classes
from .._runtime import Threads, row_slices
from .batch_correction import BatchCorrection, fit_batch_correction
from .model import Model
from .projection import Projected
from .residual_pcs import N_RESIDUAL_PCS

_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Prediction:
    """One row for each cell. The view ends in zeros, where a query's own axes may go, so that all views line up."""

    embedding: np.ndarray
    probabilities: np.ndarray
    novelty: np.ndarray


@dataclass(frozen=True)
class Assignment:
    """Each cell's likeliest class, or -1 if it has no counts; the chance that it is right; and whether it is kept."""

    best: np.ndarray
    confidence: np.ndarray
    is_known: np.ndarray


def predict(model: Model, query: Projected, batches: Classes | None, pool: Threads) -> Prediction:
    """Classify each cell by itself or, given batches, after moving it back by its batch's shift."""
    classifier, n_cells = model.classifier, len(query.factors)
    if batches is None:
        shifts = BatchCorrection(np.zeros((1, *classifier.means.shape)), np.zeros((1, len(classifier.means))))
        members = [np.arange(n_cells)]
    else:
        shifts = fit_batch_correction(query, batches, model)
        members = batches.members()
    result = Prediction(
        np.zeros((n_cells, len(model.embedding.offset) + N_RESIDUAL_PCS), dtype=np.float32),
        np.empty((n_cells, len(classifier.means)), dtype=np.float32),
        np.empty(n_cells, dtype=np.float32),
    )

    def fill(job: tuple[int, np.ndarray]) -> None:
        batch, cells = job
        own, moves = query.subset(cells), shifts.moves[batch]
        scores = classifier.scores(own.factors, moves)
        probabilities = classifier.probabilities(scores, own.n_genes, shifts.log_priors[batch])
        own_shifts = probabilities @ moves
        result.embedding[cells, :-N_RESIDUAL_PCS] = model.embedding(own.factors - own_shifts)
        result.probabilities[cells] = probabilities
        result.novelty[cells] = model.novelty(own, probabilities.argmax(axis=1), own_shifts)

    pool.map(
        fill,
        ((batch, cells[rows]) for batch, cells in enumerate(members) for rows in row_slices(len(cells), _BLOCK_ROWS)),
    )
    return result


def assign(
    prediction: Prediction, has_counts: np.ndarray, novelty_threshold: float, min_confidence: float
) -> Assignment:
    """Give each cell its likeliest class, and decide whether that may be its label."""
    confidence = prediction.probabilities.max(axis=1) * has_counts
    is_known = has_counts & (prediction.novelty <= novelty_threshold) & (confidence >= min_confidence)
    return Assignment(np.where(has_counts, prediction.probabilities.argmax(axis=1), -1), confidence, is_known)
