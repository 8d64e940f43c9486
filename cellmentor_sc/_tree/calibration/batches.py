"""Centring the batches of a first cohort, without taking a difference in their subtypes for one of platform."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import wasserstein_distance

from ..._data.classes import Classes
from ..pca import Components
from ..rows import Rows
from ..scaling import Scaling
from .groups import find_groups

_COMPONENTS_COMPARED, _FEWEST_FOR_A_SHAPE, _ROWS_OF_A_SHAPE = 3, 30, 2000
# The earth mover's distance, in SDs, that two platforms make, and what chance adds to it for one row.
_SHAPE_OF_A_PLATFORM, _SHAPE_BY_CHANCE = 0.15, 1.5
# In pooled SDs. As much as a batch shifts the genes outside the patterns, it shifts them along each one.
_SMALL_OFFSET = 0.5
_ITERATIONS = 10


def keep_mixes(scaling: Scaling, rows: Rows, root: Components, batches: np.ndarray) -> tuple[Scaling, np.ndarray]:
    """Return a scaling that leaves each batch its own mix of subtypes, and mark the batches for which none does.

    `root` is the PCA of the `rows`, in which each batch is centred. A batch with the shape of the largest has its mix,
    and stays centred. Any other gets back the part of its offset that lies along the patterns of the subtypes.
    """
    assert scaling.batch_centres is not None
    sizes, axes = np.bincount(batches[batches >= 0]), root.loadings[:, : len(root.features) // 2]
    offsets = (scaling.batch_centres - scaling.batch_centres[sizes.argmax()]) / scaling.spread
    along = offsets @ axes @ axes.T
    is_small = np.sum((offsets - along) ** 2, axis=1) <= _SMALL_OFFSET**2 * (len(axes) - axes.shape[1])

    # In units of what these components leave, so that a platform's gain plays no part.
    scores = root.scores[:, : min(_COMPONENTS_COMPARED, axes.shape[1])]
    members = Classes(batches + 1, len(sizes) + 1).members()[1:]
    left = rows.squared_norms(rows.everyone) - np.sum(scores**2, axis=1)
    parts = [scores[own].T / np.sqrt(max(left[own].mean(), 1e-9)) for own in members]
    largest = np.sort(parts[sizes.argmax()], axis=1)[:, :: sizes.max() // _ROWS_OF_A_SHAPE + 1]
    spreads = largest.std(axis=1) + 1e-9
    shapes = [np.max([*map(wasserstein_distance, part, largest)] / spreads) for part in parts]
    differs = shapes > _SHAPE_OF_A_PLATFORM + _SHAPE_BY_CHANCE * np.sqrt(1 / sizes + 1 / sizes.max())
    kept = along * (is_small & (differs | (sizes < _FEWEST_FOR_A_SHAPE)))[:, None]
    # Single cells fall into distinct types, which show what of that part is still the batch's own.
    if kept.any() and 2 * rows.stored.nnz < np.prod(rows.stored.shape):
        own_scores = [root.scores[own, : axes.shape[1]] for own in members]
        kept = _onto_types(own_scores, kept @ axes, int(sizes.argmax())) @ axes.T
    if kept.any():
        kept -= sizes @ kept / sizes.sum()
        scaling = replace(scaling, batch_centres=scaling.batch_centres - scaling.spread * kept)
    return scaling, differs & ~is_small


def _onto_types(scores: list[np.ndarray], shifts: np.ndarray, largest: int) -> np.ndarray:
    """Move each shifted batch on, until its typical row lies at the centre of its nearest group of the largest."""
    reference = scores[largest][:: len(scores[largest]) // _ROWS_OF_A_SHAPE + 1]
    labels = find_groups(reference)
    centres = np.array([reference[labels == group].mean(axis=0) for group in np.unique(labels)])
    for batch in np.flatnonzero(shifts.any(axis=1) & (len(centres) > 1)):
        for _ in range(_ITERATIONS):
            moved = scores[batch] + shifts[batch]
            shifts[batch] -= np.median(moved - centres[cdist(moved, centres).argmin(axis=1)], axis=0)
    return shifts
