"""What a model knows of a reference's types: a summary of every gene, which holds no single cell's values.

A classifier for any set of genes follows from it, so a query need not have the genes that the fit liked best.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from .._data.classes import Classes
from .._data.csr import row_totals, take_genes
from .._data.privacy import are_bulk, are_small, rounded, with_coarse_types, without_rare_genes, without_single_cells
from .._nmf.markers import marker_priority
from .._nmf.normalisation import batch_gains, log_normalise
from .gene_sums import DETECTED, SHARES, VALUES, gene_sums
from .unmeasured import unmeasured_in_batches

_MOST_AXES = 20
# Batches differ in each type in its own way, and would crowd out the axes of biology.
MOST_AXES_WITH_BATCHES = 60
# With fewer, an axis would be a single cell.
_CELLS_PER_AXIS = 20
_FEW_CELLS, _MOST_CELLS_FOR_AXES = 2000, 8000
_BULK_SPREAD = 0.3
# Of the mean variance. Without it, a gene that is hardly ever seen would rule any cell that has it.
_VARIANCE_FLOOR = 1.5
# Of a cell's genes, over half have one molecule. Of those of a bulk profile or of TPM, few have the lowest value.
_SINGLE_COUNTS = 0.25
_CELLS_TO_TELL = 25


@dataclass(frozen=True)
class Reference:
    """Labelled cells as linear values, in a shuffled order.

    `weights` are the chances that their labels are right. Unless `is_given`, a type was inferred from a coarse label.
    `totals` are what to normalise by, if not the rows' sums.
    """

    linear: sparse.csr_matrix
    classes: Classes
    batches: Classes
    weights: np.ndarray
    is_given: np.ndarray
    totals: np.ndarray | None = None

    def subset(self, cells: np.ndarray) -> Reference:
        classes, batches = self.classes.subset(cells), self.batches.subset(cells)
        totals = None if self.totals is None else self.totals[cells]
        return Reference(self.linear[cells], classes, batches, self.weights[cells], self.is_given[cells], totals)


@dataclass(frozen=True)
class GeneChoice:
    """The genes that are markers whatever their values, and those that may be used at all."""

    chosen: np.ndarray
    allowed: np.ndarray

    @classmethod
    def any_of(cls, n_genes: int) -> GeneChoice:
        return cls(np.zeros(n_genes, dtype=bool), np.ones(n_genes, dtype=bool))

    def priority(self, tables: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Rate the genes of `Profiles.tables` as markers."""
        priority, usable = self.chosen.astype(np.float32), self.allowed & tables[2].any(axis=0)
        priority[usable] += marker_priority(tables[0][:, usable], tables[1][:, usable], sizes)
        return priority


@dataclass(frozen=True)
class Profiles:
    """Types x genes: the mean and variance of log values, the share of cells that show a gene, and its share of counts.

    `covariation` is genes x axes: how genes vary together within types. A marker has a `priority` of 1 or more, and
    a gene with none is never used. `library_sizes` are the types' mean total counts in a batch of average depth.
    """

    sizes: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    detection: np.ndarray
    shares: np.ndarray
    priority: np.ndarray
    covariation: np.ndarray
    library_sizes: np.ndarray

    @classmethod
    def of(cls, sizes: np.ndarray, tables: Iterable[np.ndarray], *others: np.ndarray) -> Profiles:
        """Take the four `tables` together, and then the other fields."""
        return cls(sizes, *tables, *others)

    @property
    def tables(self) -> tuple[np.ndarray, ...]:
        return self.means, self.variances, self.detection, self.shares

    @property
    def is_expressed(self) -> np.ndarray:
        """Mark the genes that any cell had. The others may not have been measured."""
        return np.asarray(self.detection.any(axis=0))

    @property
    def n_markers(self) -> int:
        return int((self.priority >= 1).sum())

    @property
    def type_weights(self) -> np.ndarray:
        """Weights for averages over types, in which a common type counts more, but does not drown the rest."""
        return np.sqrt(self.sizes) / np.sqrt(self.sizes).sum()

    def on_genes(self, genes: np.ndarray) -> Profiles:
        tables = (table.compress(genes, axis=1) for table in self.tables)
        return self.of(self.sizes, tables, self.priority[genes], self.covariation[genes], self.library_sizes)

    def of_types(self, types: np.ndarray) -> Profiles:
        tables = (table[types] for table in self.tables)
        return self.of(self.sizes[types], tables, self.priority, self.covariation, self.library_sizes[types])


def noise_levels(variances: np.ndarray) -> np.ndarray:
    """Return what to divide each gene by, given its variance within types."""
    return np.sqrt(variances + _VARIANCE_FLOOR * variances.mean() + 1e-12)


def levelled(found: np.ndarray, corrected: np.ndarray, is_bridge: np.ndarray) -> np.ndarray:
    """Correct types x genes for batches, but only up to twice the level that a type of several batches reaches.

    Above it, a gene's gain was measured on ambient RNA, and says nothing of the type whose marker it is.
    """
    reach = 2 * corrected[is_bridge].max(axis=0, initial=0) / np.maximum(corrected, 1e-30)
    return found + (corrected - found) * np.minimum(reach, 1)


class ProfileFitter:
    """Sums over a reference, from which its profiles follow, with or without some of its cells."""

    def __init__(self, reference: Reference, genes: GeneChoice) -> None:
        self.reference, self.genes, n_genes = reference, genes, len(genes.chosen)
        classes, batches, everyone = reference.classes, reference.batches, np.arange(len(reference.weights))
        self._table = classes.table(batches, reference.weights)
        self._measured = np.ones((1, n_genes), dtype=bool)
        self._gains = self._share_gains = np.ones((1, n_genes))
        self._normalise(row_totals(reference.linear) if reference.totals is None else reference.totals)
        if batches.count > 1:
            by_batch = self._sum(batches, everyone)
            self._measured = ~unmeasured_in_batches(by_batch[DETECTED], self._table)
            if not self._measured.all():
                # The genes that a batch lacks would have had their share of its counts, as in the fullest batches.
                n_measured = self._measured.sum(axis=1)
                shares = by_batch[SHARES, n_measured == n_measured.max()].sum(axis=0)
                self._normalise(self._totals / np.maximum(self._measured @ shares / shares.sum(), 0.01)[batches.codes])
                by_batch = self._sum(batches, everyone)
            self._gains = batch_gains(self._sums[VALUES], by_batch[VALUES], self._table, self._measured)
            self._share_gains = batch_gains(self._sums[SHARES], by_batch[SHARES], self._table, self._measured)
        self._library_sizes = _library_sizes(reference, self._totals)
        tables, sizes = self._tables(self._sums, self._table), self._table.sum(axis=1)
        self._is_bulk = are_bulk(tables, sizes)
        self.is_small = are_small(sizes) | self._is_bulk
        profiles = self._profiles(tables, sizes, np.zeros((n_genes, 0), dtype=np.float32), is_stored=True)
        self.profiles = replace(profiles, covariation=self._covariation(profiles, everyone))

    def without(self, cells: np.ndarray) -> Profiles:
        """Return the profiles, and the markers, of all but the cells at some positions."""
        classes, batches, weights = self.reference.classes, self.reference.batches, self.reference.weights
        table = self._table - classes.subset(cells).table(batches.subset(cells), weights[cells])
        tables = self._tables(self._sums - self._sum(classes, cells), table)
        profiles = self._profiles(tables, table.sum(axis=1), self.profiles.covariation, is_stored=False)
        # Axes that held cells have shaped would make their labels look learnable, unless there are many more cells.
        if len(weights) > _FEW_CELLS:
            return profiles
        return replace(profiles, covariation=self._covariation(profiles, np.setdiff1d(np.arange(len(weights)), cells)))

    def _normalise(self, totals: np.ndarray) -> None:
        self._totals, self.logs = totals, log_normalise(self.reference.linear, totals=totals)
        self._sums = self._sum(self.reference.classes, np.arange(len(totals)))

    def _sum(self, groups: Classes, cells: np.ndarray) -> np.ndarray:
        linear, weights = self.reference.linear, self.reference.weights
        return gene_sums(linear, groups, totals=self._totals, values=self.logs, weights=weights, cells=cells)

    def _tables(self, sums: np.ndarray, table: np.ndarray) -> np.ndarray:
        n_measured = table @ self._measured

        def average(total: np.ndarray, n_cells: np.ndarray = n_measured) -> np.ndarray:
            # What is left of a sum that the held cells made up is rounding. A type with no cell to tell is average.
            total = np.where(total > 1e-12, total, 0)
            overall = total.sum(axis=0) / np.maximum(n_cells.sum(axis=0), 1e-9)
            return np.where(n_cells > 1e-6, total / np.maximum(n_cells, 1e-6), overall)

        logs, squares, detection, shares = map(average, sums)
        means, variances = logs, np.maximum(squares - logs**2, 0)
        if len(self._gains) > 1:
            is_bridge = np.count_nonzero(table > 1e-6, axis=1) > 1
            means = levelled(means, average(sums[VALUES], table @ self._gains), is_bridge)
            shares = levelled(shares, average(sums[SHARES], table @ self._share_gains), is_bridge)
        return np.array([means, variances, detection, shares])

    def _profiles(self, tables: np.ndarray, sizes: np.ndarray, covariation: np.ndarray, *, is_stored: bool) -> Profiles:
        library_sizes = np.where(self.is_small, rounded(self._library_sizes), self._library_sizes)
        # A small type takes its values from another, whose rare genes must be blurred by then.
        tables = without_single_cells(tables, sizes, self.is_small) if is_stored else tables
        tables = with_coarse_types(tables, sizes, self.is_small, is_bulk=self._is_bulk).astype(np.float32)
        return Profiles.of(sizes, tables, self.genes.priority(tables, sizes), covariation, library_sizes)

    def _covariation(self, profiles: Profiles, cells: np.ndarray) -> np.ndarray:
        """Find the principal axes of the markers within types, and regress every gene on them."""
        if self._is_bulk:
            # Nothing shows how cells vary. They are taken to have more or less of what sets the types apart.
            return (profiles.means - profiles.means.mean(axis=0)).T * np.float32(_BULK_SPREAD / len(self._table) ** 0.5)
        cells = cells[~self.is_small[self.reference.classes.codes[cells]]]
        cells = cells[self.reference.classes.subset(cells).first(_MOST_CELLS_FOR_AXES)]
        classes, markers = self.reference.classes.subset(cells), profiles.priority >= 1
        most = MOST_AXES_WITH_BATCHES if len(self._gains) > 1 else _MOST_AXES
        n_axes = min(most, len(cells) // _CELLS_PER_AXIS, int(markers.sum()) // 2)
        if not n_axes:
            return profiles.covariation
        logs = self.logs if len(cells) == len(self._totals) else self.logs[cells]
        # A rare type counts more than its cells, but not so much that one of them would be an axis.
        weights = self.reference.weights[cells] / np.sqrt(classes.sizes + classes.sizes.mean())[classes.codes]
        roots = np.sqrt(weights / weights.sum()).astype(np.float32)[:, None]
        residuals = take_genes(logs, markers).toarray()
        residuals -= profiles.means[:, markers][classes.codes]
        batches, is_padded = self.reference.batches.subset(cells), not self._measured.all()
        if is_padded:
            residuals *= self._measured[:, markers][batches.codes]
        residuals *= roots
        residuals /= noise_levels(profiles.type_weights @ profiles.variances[:, markers]).astype(np.float32)
        scores = randomized_svd(residuals, n_axes, n_iter=2, transpose=False, random_state=0)[0] * roots
        expected = profiles.means.T @ classes.sums(scores)
        for measured, own in zip(self._measured, batches.members(), strict=True) if is_padded else ():
            expected[~measured] -= profiles.means[:, ~measured].T @ classes.subset(own).sums(scores[own])
        return without_rare_genes((logs.T @ scores - expected).astype(np.float32), logs.getnnz(axis=0))


def _library_sizes(reference: Reference, totals: np.ndarray) -> np.ndarray:
    """Fit total = the type's size x the batch's depth, and return the sizes at the mean depth.

    Normalised counts are first brought back to whole ones. Values with no counts behind them keep their totals.
    """
    linear, classes, batches, weights = reference.linear, reference.classes, reference.batches, reference.weights
    lowest = np.minimum.reduceat(linear.data, linear.indptr[:-1])
    few = np.flatnonzero(batches.ranks() < _CELLS_TO_TELL)
    singles = [np.mean(linear.data[linear.indptr[at] : linear.indptr[at + 1]] < 1.01 * lowest[at]) for at in few]
    has_counts = batches.subset(few).means(np.array(singles)[:, None])[:, 0] > _SINGLE_COUNTS
    totals = np.where(has_counts[batches.codes], totals / lowest, totals)
    sizes = classes.table(batches, weights)
    sums, depths = classes.table(batches, weights * totals), np.ones(batches.count)
    # Each cell counts alike, however deep its batch is.
    for _ in range(20):
        levels = (sums / depths).sum(axis=1) / np.maximum(sizes.sum(axis=1), 1e-30)
        depths = np.maximum(sums.sum(axis=0), 1e-30) / np.maximum(levels @ sizes, 1e-30)
    return np.maximum(levels * np.exp(np.average(np.log(depths), weights=sizes.sum(axis=0))), 1e-30)
