"""From the cells of a query to their usage, their probabilities and their embedding."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from ..._data.classes import Classes
from ..._data.matrix.cells import Cells
from ..._data.matrix.sample import Sample
from ..._data.obs import Labels
from ..._messages import counted, inform
from ..._nmf.products import times
from ..._runtime import kernel, threads
from ..labels import are_shallow
from ..model import BlockProjector, Model, Projected
from ..predict import Prediction, Predictor
from ..residual_pcs import MOST_CELLS, N_RESIDUAL_PCS, fit_residual_pcs, unexplained
from ..unmeasured import padding_groups


@dataclass(frozen=True)
class Query:
    """All cells as a model sees them. `measured` marks those of its profiles' genes that every cell has."""

    projected: Projected
    prediction: Prediction
    is_shallow: np.ndarray
    measured: np.ndarray


def project_block(projector: BlockProjector, linear: sparse.csr_matrix) -> tuple[Projected, np.ndarray]:
    """Project a block, and note in bits which genes it shows."""
    return projector(linear), np.packbits(_shown(linear))


def predict_query(
    model: Model,
    projector: BlockProjector,
    cells: Cells,
    parts: list[tuple[Projected, np.ndarray]],
    batches: Labels | None,
    n_jobs: int | None,
) -> Query:
    """Finish what `project_block` has begun, and begin again for cells in which some genes prove to be unmeasured."""
    projected = Projected.joined(part for part, _ in parts)
    n_cells, shown = len(projected.n_genes), np.unpackbits(np.bitwise_or.reduce([bits for _, bits in parts]))
    parts.clear()  # As large as the factors themselves.
    by_batch = Classes(np.zeros(n_cells, dtype=np.int64), 1) if batches is None else batches.classes
    is_seen = shown[None, : len(cells.genes)] > 0 if by_batch.count == 1 else _shown_by_batch(cells, by_batch, n_jobs)
    n_detected = np.bincount(by_batch.codes, projected.n_genes, by_batch.count)
    groups = padding_groups(model.profiles.detection[:, projector.measured], is_seen, n_detected)

    result = Query(
        projected, Prediction.empty(model, n_cells), np.empty(n_cells, dtype=bool), projector.measured.copy()
    )
    for members, is_padding in groups:
        rows, own = np.flatnonzero(np.isin(by_batch.codes, members)), projector
        if is_padding.any():
            where = (
                "every cell" if len(rows) == n_cells else f"all {len(rows):,} cells of {counted(len(members), 'batch')}"
            )
            inform(f"{is_padding.sum():,} genes are zero in {where}, too many to be silent, and count as unmeasured.")
            measured = projector.measured.copy()
            measured[measured] = ~is_padding
            own = BlockProjector(model, measured)
            result.measured[~measured] = False
            for part, places in Sample(cells.on_genes(~is_padding), rows).map(own, n_jobs):
                projected.assign(rows[places], part)
        result.is_shallow[rows] = are_shallow(projected.n_genes[rows], own.typical_genes)
        own_batches = Classes(np.searchsorted(members, by_batch.codes[rows]), len(members))
        with threads(n_jobs) as pool:
            Predictor(model, own, projected, result.prediction).fill(
                rows, None if batches is None else own_batches, pool
            )
    return result


def fill_residual_pcs(model: Model, query: Query, cells: Cells, batches: Labels, n_jobs: int | None) -> None:
    """Find the axes on a sample, and write every cell's place on them in the last columns of the embedding.

    `cells` are on the genes that `query` has measured.
    """
    groups, seen, prediction = batches.classes, np.flatnonzero(query.projected.n_markers), query.prediction
    if not len(seen):
        return
    rows = query.projected.even_sample(np.arange(len(groups.codes)), groups, MOST_CELLS)
    projector = BlockProjector(model, query.measured)
    sample = Sample(cells, rows).read(np.ones(len(cells.genes), dtype=bool), n_jobs)
    with threads(1):
        axes = fit_residual_pcs(projector.normalise(sample), prediction.probabilities[rows], groups.subset(rows))
    places = np.concatenate(
        list(cells.map(partial(_along, projector, axes), n_jobs=n_jobs, description="Placing cells"))
    )
    with threads(1):
        residuals = unexplained(places[seen], prediction.probabilities[seen], groups.subset(seen))
    # Cells that fit their type would only be parted into states that nobody asked for.
    prediction.embedding[seen, -N_RESIDUAL_PCS:] = residuals * np.minimum(prediction.novelty[seen, None], 1) ** 2


def _along(projector: BlockProjector, axes: np.ndarray, linear: sparse.csr_matrix) -> np.ndarray:
    return times(projector.normalise(linear), axes)


def _shown(linear: sparse.csr_matrix) -> np.ndarray:
    is_shown = np.zeros(linear.shape[1], dtype=bool)
    _mark(linear.indices, is_shown)
    return is_shown


@kernel
def _mark(positions: np.ndarray, mask: np.ndarray) -> None:
    for at in positions:
        mask[np.uint32(at)] = True


def _shown_by_batch(cells: Cells, batches: Classes, n_jobs: int | None) -> np.ndarray:
    is_shown = np.zeros((batches.count, len(cells.genes)), dtype=bool)
    blocks: Iterable = Sample(cells, np.arange(len(batches.codes))).map(_pattern, n_jobs)
    for (pointers, genes), rows in blocks:
        is_shown[np.repeat(batches.codes[rows], np.diff(pointers)), genes] = True
    return is_shown


def _pattern(linear: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
    return linear.indptr, linear.indices
