"""From linear values to the rows that are factorised."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._runtime import kernel
from .classes import Classes

TOTAL = 1e4
_PRIOR_CELLS = 20
_SCALING_STEPS = 10


@dataclass(frozen=True)
class Normalisation:
    """Scale each cell to `total`, take log1p, multiply each gene by its scale, and scale each cell to `length`."""

    total: float
    gene_scales: np.ndarray
    length: float

    @classmethod
    def to_unit_rms(cls, gene_scales: np.ndarray) -> Normalisation:
        return cls(TOTAL, gene_scales, float(np.sqrt(len(gene_scales) - 1)))

    def __call__(self, linear: sparse.csr_matrix) -> sparse.csr_matrix:
        normalised = log_normalise(linear, self.total)
        _scale_to_length(normalised.indptr, normalised.indices, normalised.data, self.gene_scales, self.length)
        return normalised

    def on_genes(self, measured: np.ndarray, typical: sparse.csr_matrix) -> Normalisation:
        """Return the preparation that gives `typical` cells about the same values from the measured genes alone."""
        share = np.mean(row_totals(typical[:, measured]) / row_totals(typical))
        squared_length = np.square(self(typical)[:, measured].data, dtype=np.float64).sum() / typical.shape[0]
        return Normalisation(self.total * float(share), self.gene_scales[measured], float(np.sqrt(squared_length)))


def row_totals(linear: sparse.csr_matrix) -> np.ndarray:
    """Sum each row, in float64."""
    return _row_sums(linear.indptr, linear.data)


def log_normalise(
    linear: sparse.csr_matrix, total: float = TOTAL, totals: np.ndarray | None = None
) -> sparse.csr_matrix:
    """Return log1p of each cell scaled to `total`, from its own sum or from `totals`."""
    totals = row_totals(linear) if totals is None else totals
    values = np.empty(linear.nnz, dtype=np.float32)
    _one_plus_scaled(linear.indptr, linear.data, totals / total, values)
    # numpy vectorises log, and not log1p.
    return sparse.csr_matrix((np.log(values, out=values), linear.indices, linear.indptr), linear.shape)


def noise_scales(linear: sparse.csr_matrix, classes: Classes) -> np.ndarray:
    """Return a scale for each gene that evens out their spread within classes."""
    logs = log_normalise(linear)
    variances = np.maximum(classes.means(logs.power(2)) - classes.means(logs) ** 2, 0)
    pooled = np.average(variances, axis=0, weights=np.sqrt(classes.sizes))
    # Without the median, a gene that is hardly ever seen would rule any cell that has it.
    return 1 / np.sqrt(pooled + np.median(pooled) + 1e-6)


@kernel
def _row_sums(pointers: np.ndarray, values: np.ndarray) -> np.ndarray:
    totals = np.empty(len(pointers) - 1)
    for row in range(len(totals)):
        cell, total = values[pointers[row] : pointers[row + 1]], 0.0
        for at in range(len(cell)):
            total += cell[at]
        totals[row] = total
    return totals


@kernel
def _one_plus_scaled(pointers: np.ndarray, values: np.ndarray, divisors: np.ndarray, result: np.ndarray) -> None:
    for row in range(len(divisors)):
        span, factor = slice(pointers[row], pointers[row + 1]), 1 / divisors[row]
        source, target = values[span], result[span]
        for at in range(len(source)):
            target[at] = 1 + source[at] * factor


@kernel
def _scale_to_length(
    pointers: np.ndarray, columns: np.ndarray, values: np.ndarray, gene_scales: np.ndarray, length: float
) -> None:
    for row in range(len(pointers) - 1):
        span = slice(pointers[row], pointers[row + 1])
        cell, genes, squares = values[span], columns[span], 0.0
        for at in range(len(cell)):
            squares += (cell[at] * gene_scales[genes[at]]) ** 2
        factor = length / np.sqrt(squares) if squares > 0 else 0.0
        for at in range(len(cell)):
            cell[at] *= gene_scales[genes[at]] * factor


def batch_offsets(class_sums: np.ndarray, batch_sums: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Fit value = class mean + batch offset, from sums and the classes x batches table, and return the offsets.

    Only the offsets are shrunk, so a difference that could be either one is put down to the classes.
    """
    batch_sizes = table.sum(axis=0) + _PRIOR_CELLS
    shares = table / batch_sizes
    normal_matrix = np.diag(table.sum(axis=1) + 1e-9) - shares @ table.T
    class_means = np.linalg.solve(normal_matrix, class_sums - shares @ batch_sums)
    return (batch_sums - table.T @ class_means) / batch_sizes[:, None]


def correct_reference_batches(cells: sparse.csr_matrix, classes: Classes, batches: Classes) -> sparse.csr_matrix:
    """Rescale each class's genes to what they would be in an average batch, by mean = class level x batch gain.

    A class that only one study has would otherwise put that study into its factor. The differences between batches
    within a class are left in, so that the spare factors learn them and the classifier can discount them.
    """
    if batches.count == 1:
        return cells
    table, class_sums, batch_sums = classes.table(batches), classes.sums(cells), batches.sums(cells)
    prior = _PRIOR_CELLS * batch_sums.sum(axis=0) / cells.shape[0] + 1e-9
    gains = np.ones_like(batch_sums)
    for _ in range(_SCALING_STEPS):
        gains = (batch_sums + prior) / (table.T @ (class_sums / (table @ gains)) + prior)
        gains /= np.average(gains, axis=0, weights=batches.sizes)
    scales = (classes.sizes[:, None] / (table @ gains)).astype(cells.dtype)
    values = cells.data * scales[np.repeat(classes.codes, np.diff(cells.indptr)), cells.indices]
    return sparse.csr_matrix((values, cells.indices, cells.indptr), cells.shape)
