"""From projected cells to their embedding, probabilities and novelty."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._data.classes import Classes
from .._runtime import Threads, row_slices
from .batch_correction import MOST_VOTERS, BatchCorrection, Moves, Placed
from .embedding import Coordinates
from .model import BlockProjector, Model, Projected
from .novelty import UNKNOWN_ABOVE, novelty
from .residual_pcs import N_RESIDUAL_PCS

_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Prediction:
    """One row for each cell. The embedding ends in zeros, where a query's residual PCs may go, so that all line up."""

    embedding: np.ndarray
    probabilities: np.ndarray
    novelty: np.ndarray

    @classmethod
    def empty(cls, model: Model, n_cells: int) -> Prediction:
        n_types, n_axes = model.embedding.positions.shape
        return cls(
            np.zeros((n_cells, n_axes + len(model.embedding.offset) + N_RESIDUAL_PCS), dtype=np.float32),
            np.empty((n_cells, n_types), dtype=np.float32),
            np.empty(n_cells, dtype=np.float32),
        )


class Predictor:
    """Fills in the rows of a prediction for the cells that one projector has projected."""

    def __init__(self, model: Model, projector: BlockProjector, query: Projected, result: Prediction) -> None:
        self._embedding, self._classifier, self._query, self._result = (
            model.embedding,
            projector.classifier,
            query,
            result,
        )
        self._coordinates = Coordinates(projector.classifier)
        self._rotation, self._offset = self._coordinates.map_to(model.embedding.positions)
        self._principal_centres = model.embedding(model.typical_usage)
        self._usage_weight = np.sqrt(projector.coverage)

    def fill(self, rows: np.ndarray, batches: Classes | None, pool: Threads) -> None:
        """Classify each cell by itself or, given the batch of each of `rows`, by types moved with its batch."""
        if batches is None:
            pool.map(self._fill, (rows[part] for part in row_slices(len(rows), _BLOCK_ROWS)))
            return
        sample = self._query.even_sample(rows, batches, MOST_VOTERS)
        centres = np.hstack([self._coordinates.types, self._principal_centres])
        correction = BatchCorrection(self._classifier, centres, self._place(self._query.subset(rows[sample]))[0])

        def fill_batch(job: tuple[np.ndarray, np.ndarray]) -> None:
            own, voters = rows[job[0]], self._query.subset(rows[sample[job[1]]])
            moves = correction.of_batch(self._place(voters)[0]) if batches.count > 1 else correction.common
            for part in row_slices(len(own), _BLOCK_ROWS):
                self._fill(own[part], (correction, moves))

        pool.map(fill_batch, zip(batches.members(), batches.subset(sample).members(), strict=True))

    def _place(self, cells: Projected) -> tuple[Placed, np.ndarray]:
        """Return cells as they stand before any batch correction, and their novelty, which none changes."""
        log_likelihoods = self._classifier.log_likelihoods(cells.products)
        best = log_likelihoods.argmax(axis=1)
        strengths, centres = self._classifier.strengths(cells.products, best), self._principal_centres[best]
        # Usage from a few of the factors' genes says little beyond the cell's type.
        principal = centres + self._usage_weight * (self._embedding(cells.factors) - centres)
        places = np.hstack([self._coordinates(cells.products) / strengths[:, None], principal])
        novelties = novelty(self._classifier, cells, cells.foreign, best)
        is_known = (novelties <= UNKNOWN_ABOVE) & (cells.n_markers > 0)
        return Placed(cells.products, log_likelihoods, places, strengths, cells.similarity, is_known), novelties

    def _fill(self, rows: np.ndarray, moved: tuple[BatchCorrection, Moves] | None = None) -> None:
        cells, n_types = self._query.subset(rows), len(self._principal_centres)
        placed, self._result.novelty[rows] = self._place(cells)
        gains = 0.0 if moved is None else moved[0].gains(placed, moved[1])
        self._result.probabilities[rows] = probabilities = self._classifier.probabilities(cells, gains)
        places = placed.places if moved is None else placed.places - moved[0].shifts(probabilities, moved[1])
        discriminant = places[:, :n_types] @ self._rotation + self._offset
        self._result.embedding[rows, :-N_RESIDUAL_PCS] = np.hstack([discriminant, places[:, n_types:]])
