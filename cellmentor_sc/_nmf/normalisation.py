"""From linear values to the rows that are factorised."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._data.classes import Classes
from .._data.csr import Csr, csr_arrays, row_totals, with_values
from .._runtime import kernel

TOTAL = 1e4
_PRIOR_CELLS = 20
_SCALING_STEPS = 10


@dataclass(frozen=True)
class Normalisation:
    """Scale each cell to `total`, take log1p, multiply each gene by its scale, and scale each cell to `length`."""

    total: float
    gene_scales: np.ndarray
    length: float

    def __call__(self, linear: sparse.csr_matrix, totals: np.ndarray | None = None) -> sparse.csr_matrix:
        normalised = log_normalise(linear, self.total, totals)
        _scale_to_length(csr_arrays(normalised), self.gene_scales.astype(np.float32), self.length)
        return normalised


def log_normalise(
    linear: sparse.csr_matrix, total: float = TOTAL, totals: np.ndarray | None = None
) -> sparse.csr_matrix:
    """Return log1p of each cell scaled to `total`, from its own sum or from `totals`."""
    totals = row_totals(linear) if totals is None else totals
    values = np.empty(linear.nnz, dtype=np.float32)
    _one_plus_scaled(linear.indptr, linear.data, totals / total, values)
    # numpy vectorises log, and not log1p.
    return with_values(linear, np.log(values, out=values))


def noise_scales(linear: sparse.csr_matrix, classes: Classes) -> np.ndarray:
    """Return a scale for each gene that evens out their spread within classes."""
    logs = log_normalise(linear)
    variances = np.maximum(classes.means(logs.power(2)) - classes.means(logs) ** 2, 0)
    pooled = np.average(variances, axis=0, weights=np.sqrt(classes.sizes))
    # Without the median, a gene that is hardly ever seen would rule any cell that has it.
    return 1 / np.sqrt(pooled + np.median(pooled) + 1e-6)


@kernel
def _one_plus_scaled(pointers: np.ndarray, values: np.ndarray, divisors: np.ndarray, result: np.ndarray) -> None:
    for row in range(len(divisors)):
        span, factor = slice(pointers[row], pointers[row + 1]), 1 / divisors[row]
        source, target = values[span], result[span]
        for at in range(len(source)):
            target[at] = 1 + source[at] * factor


@kernel
def _scale_to_length(rows: Csr, gene_scales: np.ndarray, length: float) -> None:
    pointers, columns, values = rows
    for row in range(len(pointers) - 1):
        span = slice(pointers[row], pointers[row + 1])
        cell, genes, squares = values[span], columns[span], 0.0
        for at in range(len(cell)):
            cell[at] *= gene_scales[np.uint32(genes[at])]
        for at in range(len(cell)):
            squares += np.float64(cell[at]) ** 2
        factor = np.float32(length / np.sqrt(squares) if squares > 0 else 0.0)
        for at in range(len(cell)):
            cell[at] *= factor


def batch_gains(
    class_sums: np.ndarray, batch_sums: np.ndarray, table: np.ndarray, measured: np.ndarray | float = 1.0
) -> np.ndarray:
    """Fit mean = class level x batch gain for each gene, from sums and the classes x batches table.

    Only the gains are shrunk, so a difference that could be either one is put down to the classes. They average 1 over
    the batches that have `measured` the gene, and are 0 in the others.
    """
    sizes = table.sum(axis=0)
    prior = _PRIOR_CELLS * batch_sums.sum(axis=0) / sizes.sum() + 1e-9
    gains = present = np.ones_like(batch_sums) * measured
    for _ in range(_SCALING_STEPS):
        gains = present * (batch_sums + prior) / (table.T @ (class_sums / (table @ gains + 1e-12)) + prior)
        gains *= sizes @ present / (sizes @ gains + 1e-12)
    return gains


def correct_reference_batches(cells: sparse.csr_matrix, classes: Classes, batches: Classes) -> sparse.csr_matrix:
    """Rescale each class's genes to what they would be in an average batch, by mean = class level x batch gain.

    A class that only one study has would otherwise put that study into its factor. The differences between batches
    within a class are left in, so that the spare factors learn them.
    """
    if batches.count == 1:
        return cells
    table = classes.table(batches)
    gains = batch_gains(classes.sums(cells), batches.sums(cells), table)
    scales = (classes.sizes[:, None] / (table @ gains)).astype(cells.dtype)
    values = cells.data * scales[np.repeat(classes.codes, np.diff(cells.indptr)), cells.indices]
    return with_values(cells, values)
