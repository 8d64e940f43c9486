"""Sums of each gene over groups of cells, in one pass."""

import numpy as np
from scipy import sparse

from .._data.classes import Classes
from .._data.csr import Csr, csr_arrays, row_totals
from .._nmf.normalisation import log_normalise
from .._runtime import kernel

VALUES, SQUARES, DETECTED, SHARES = range(4)


def gene_sums(
    linear: sparse.csr_matrix,
    groups: Classes,
    *,
    totals: np.ndarray | None = None,
    values: sparse.csr_matrix | None = None,
    weights: np.ndarray | None = None,
    cells: np.ndarray | None = None,
) -> np.ndarray:
    """Return 4 x groups x genes: the weighted sums of `values`, of their squares, of detection and of shares of counts.

    `values` has the pattern of `linear`, and is by default its normalised logs. A share is of `totals`, by default the
    row's sum. Only the rows at the positions `cells` count, and none whose group is -1.
    """
    totals = row_totals(linear) if totals is None else totals
    values = log_normalise(linear, totals=np.maximum(totals, 1e-30)) if values is None else values
    weights = np.ones(len(totals)) if weights is None else weights
    cells = np.arange(len(totals)) if cells is None else cells
    cells = cells[(groups.codes[cells] >= 0) & (totals[cells] > 0)]
    # Group by group, and with a gene's sums side by side, so that those in use stay in the processor's cache.
    cells, sums = cells[np.argsort(groups.codes[cells], kind="stable")], np.zeros((groups.count, linear.shape[1], 4))
    _add(csr_arrays(linear), values.data, (totals, weights, groups.codes), cells, sums)
    return np.moveaxis(sums, 2, 0)


@kernel
def _add(rows: Csr, values: np.ndarray, per_cell: tuple, cells: np.ndarray, sums: np.ndarray) -> None:
    pointers, columns, linear = rows
    totals, weights, groups = per_cell
    for cell in cells:
        own, weight, per_count = sums[groups[cell]], weights[cell], weights[cell] / totals[cell]
        for at in range(np.uint64(pointers[cell]), np.uint64(pointers[cell + 1])):
            gene, value = np.uint32(columns[at]), np.float64(values[at])
            own[gene, VALUES] += weight * value
            own[gene, SQUARES] += weight * value * value
            own[gene, DETECTED] += weight
            own[gene, SHARES] += per_count * linear[at]
