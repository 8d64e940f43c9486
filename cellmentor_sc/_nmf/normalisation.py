"""From linear values to the rows that are factorised."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._data.classes import Classes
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

    @classmethod
    def to_unit_rms(cls, gene_scales: np.ndarray) -> Normalisation:
        return cls(TOTAL, gene_scales, float(np.sqrt(len(gene_scales) - 1)))

    def __call__(self, linear: sparse.csr_matrix, totals: np.ndarray | None = None) -> sparse.csr_matrix:
        normalised = log_normalise(linear, self.total, totals)
        _scale_to_length(normalised.indptr, normalised.indices, normalised.data, self.gene_scales, self.length)
        return normalised


def take_genes(linear: sparse.csr_matrix, genes: np.ndarray) -> sparse.csr_matrix:
    """Return the columns of a boolean mask, several times faster than scipy does."""
    if genes.all():
        return linear
    places = np.where(genes, np.cumsum(genes) - 1, -1).astype(np.int32)
    taken = sparse.csr_matrix((linear.shape[0], int(genes.sum())), dtype=linear.dtype)
    taken.data, taken.indices, taken.indptr = _take_columns(linear.indptr, linear.indices, linear.data, places)
    return taken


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
def _take_columns(
    pointers: np.ndarray, columns: np.ndarray, values: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    data, indices = np.empty(len(values) + 1, dtype=values.dtype), np.empty(len(values) + 1, dtype=columns.dtype)
    indptr, n_kept = np.zeros_like(pointers), np.uint64(0)
    for row in range(len(pointers) - 1):
        for at in range(np.uint64(pointers[row]), np.uint64(pointers[row + 1])):
            # Always written and only sometimes counted, since a branch here could not be foreseen.
            place = places[np.uint32(columns[at])]
            data[n_kept], indices[n_kept] = values[at], place
            n_kept += np.uint64(place >= 0)
        indptr[row + 1] = n_kept
    return data[:n_kept], indices[:n_kept], indptr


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
            squares += (cell[at] * gene_scales[np.uint32(genes[at])]) ** 2
        factor = length / np.sqrt(squares) if squares > 0 else 0.0
        for at in range(len(cell)):
            cell[at] *= gene_scales[np.uint32(genes[at])] * factor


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
    return sparse.csr_matrix((values, cells.indices, cells.indptr), cells.shape)
