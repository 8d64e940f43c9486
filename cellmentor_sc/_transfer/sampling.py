"""A bounded sample of a query that keeps its rare cells, and does not depend on the order of its rows."""

import numpy as np
import pandas as pd
from scipy import sparse

from .._data.classes import Classes
from .._data.csr import Csr, csr_arrays, row_totals
from .._runtime import kernel

MOST_ANCHORS = 4096

_CELLS_PER_BATCH, _MOST_CELLS, _MOST_VALUES = 256, 2**15, 2**25


def uniform_draws(linear: sparse.csr_matrix, gene_hashes: np.ndarray) -> np.ndarray:
    """Draw a number from 0 to 1 for each cell, from the `gene_hashes` of the genes that it has, and has much of."""
    sums = _cell_hashes(csr_arrays(linear), row_totals(linear), gene_hashes)
    return np.asarray(pd.util.hash_array(sums) / 2.0**64)


@kernel
def _cell_hashes(rows: Csr, totals: np.ndarray, gene_hashes: np.ndarray) -> np.ndarray:
    pointers, columns, values = rows
    sums = np.zeros(len(totals), dtype=np.int64)
    for row in range(len(sums)):
        # No count lies on an irrational border, where the rounding of a log could move it across.
        high, total = np.sqrt(2) * totals[row] / (pointers[row + 1] - pointers[row]), 0
        for at in range(np.uint64(pointers[row]), np.uint64(pointers[row + 1])):
            total += np.int64(gene_hashes[np.uint32(columns[at])]) * (1 + (values[at] > high))
        sums[row] = total
    return sums


def priority_sample(
    drawn: np.ndarray, ties: np.ndarray, kinds: np.ndarray, n_values: np.ndarray, batches: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Take about equally many cells of each kind in each batch, as far as it has them, by the numbers `drawn`.

    Return their positions, the number of cells that each stands for, and the same for the first few: the anchors.
    """
    strata = Classes.of(batches.astype(np.int64) * (kinds.max() + 1) + kinds)
    is_whole = len(drawn) <= MOST_ANCHORS and n_values.sum() < _MOST_VALUES
    sizes = np.ones(len(drawn)) if is_whole else strata.sizes[strata.codes]
    priorities = drawn * sizes
    most = int(np.clip(_CELLS_PER_BATCH * len(np.unique(batches)), MOST_ANCHORS, _MOST_CELLS))
    order = np.flatnonzero(priorities <= np.partition(priorities, last := min(most, len(drawn) - 1))[last])
    order = order[np.lexsort((batches[order], ties[order], priorities[order]))]
    n_cells = min(most, int(np.searchsorted(np.cumsum(n_values[order]), _MOST_VALUES)) + 1, len(order))

    def weights(n_taken: int) -> np.ndarray:
        return np.maximum(sizes[order[:n_taken]] / (priorities[order[n_taken]] if n_taken < len(order) else np.inf), 1)

    return order[:n_cells], weights(n_cells), weights(min(n_cells, MOST_ANCHORS))
