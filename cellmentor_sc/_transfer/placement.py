"""Placing new cells in an existing layout, such as a UMAP, and summing a layout up so that it can be shared."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.tree import DecisionTreeRegressor

from .._data.classes import Classes
from .._runtime import Threads, progress, row_slices

FEWEST_IN_A_LANDMARK = 5

_MOST_PATCHES = 2000
# The search is exact, so its time for each new cell is bounded by this.
_MOST_CELLS = 10_000
_BLOCK_ROWS = 4096
_STEPS = 10
# Of the picture's width. Neighbours much further apart than this are on different islands.
_REACH = 0.04


@dataclass(frozen=True)
class Layout:
    """Points of a reference: their coordinates in a model's space, their positions in the picture, and their cells."""

    coordinates: np.ndarray
    positions: np.ndarray
    sizes: np.ndarray

    def landmarks(self) -> Layout:
        """Average the cells of each patch, so that none of them can be read from the result."""
        patches = self._patches()
        coordinates, positions = (patches.means(part).astype(np.float32) for part in (self.coordinates, self.positions))
        return Layout(coordinates, positions, patches.sizes)

    def thinned(self) -> Layout:
        """Keep equally many cells of each patch, so that a small island stays whole."""
        if len(self.sizes) <= _MOST_CELLS:
            return self
        # Cells often stand in the order of their batches.
        order = np.random.default_rng(0).permutation(len(self.sizes))
        kept = order[self._patches().subset(order).first(_MOST_CELLS)]
        return Layout(self.coordinates[kept], self.positions[kept], self.sizes[kept])

    def _patches(self) -> Classes:
        """Cut the picture into compact patches. A tree that predicts position cuts between islands first."""
        tree = DecisionTreeRegressor(
            min_samples_leaf=FEWEST_IN_A_LANDMARK, max_leaf_nodes=_MOST_PATCHES, random_state=0
        )
        # The tree takes values within 1e-7 for equal, whatever the layout's units.
        scaled = (self.positions - self.positions.mean(axis=0)) / (np.ptp(self.positions) or 1) * 100
        return Classes.of(tree.fit(scaled, scaled).apply(scaled))


def place(cells: np.ndarray, layout: Layout, n_neighbors: int, pool: Threads) -> np.ndarray:
    """Put each cell amid its nearest points, the nearer counting more, by a mean that passes over outlying ones.

    A plain mean would put a cell whose neighbours lie on two islands in the empty space between them, and a median
    would pile cells up on single points.
    """
    layout = layout.thinned()
    # A landmark stands for several neighbours, and a rare type has few landmarks.
    n_points = -(-n_neighbors // min(int(layout.sizes.min()), FEWEST_IN_A_LANDMARK))
    index = NearestNeighbors(n_neighbors=min(n_points, len(layout.sizes)), algorithm="brute")
    index.fit(layout.coordinates.astype(np.float64))
    reach = _REACH * float(np.ptp(layout.positions, axis=0).max() or 1)

    def place_rows(rows: slice) -> np.ndarray:
        distances, neighbours = index.kneighbors(cells[rows].astype(np.float64))
        closeness, spots = 1 / (distances**2 + 1e-12), layout.positions[neighbours]
        weights = closeness
        for _ in range(_STEPS):
            positions = np.einsum("in,ind->id", weights, spots) / weights.sum(axis=1, keepdims=True)
            weights = closeness / (np.square(spots - positions[:, None]).sum(axis=2) + reach**2)
        return positions.astype(np.float32)

    blocks = row_slices(len(cells), _BLOCK_ROWS)
    return np.concatenate(list(progress(pool.imap(place_rows, blocks), "Placing cells", len(blocks))))
