"""Placing new cells in an existing layout, such as a UMAP."""

from __future__ import annotations

import numpy as np
from sklearn.neighbors import NearestNeighbors

from .._runtime import Threads, progress, row_slices

_BLOCK_ROWS = 4096
_MEDIAN_STEPS = 10


def place(cells: np.ndarray, reference: np.ndarray, layout: np.ndarray, n_neighbors: int, pool: Threads) -> np.ndarray:
    """Put each cell at the geometric median of its nearest reference cells, the nearer counting more.

    A mean would put a cell whose neighbours lie on two islands in the empty space between them.
    """
    index = NearestNeighbors(n_neighbors=min(n_neighbors, len(reference)), algorithm="brute").fit(reference)

    def place_rows(rows: slice) -> np.ndarray:
        distances, neighbours = index.kneighbors(cells[rows])
        closeness, spots = 1 / (distances**2 + 1e-12), layout[neighbours]
        weights = closeness
        for _ in range(_MEDIAN_STEPS):
            positions = np.einsum("in,ind->id", weights, spots) / weights.sum(axis=1, keepdims=True)
            weights = closeness / (np.linalg.norm(spots - positions[:, None], axis=2) + 1e-6)
        return positions.astype(np.float32)

    blocks = row_slices(len(cells), _BLOCK_ROWS)
    return np.concatenate(list(progress(pool.imap(place_rows, blocks), "Placing cells", len(blocks))))
