"""Marker genes: for each ordered pair of classes, the genes that are most clearly higher in the first."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from .._runtime import Threads, kernel
from .classes import N_FOLDS, Classes
from .normalisation import batch_offsets

_VARIANCE_FLOOR = 0.1
_PRIOR_CELLS = 5


class GeneSums:
    """Sums of log values by fold and class, and by batch, gathered block by block."""

    def __init__(self, n_genes: int, classes: Classes, folds: np.ndarray, batches: Classes) -> None:
        self.groups = Classes(folds * classes.count + classes.codes, (N_FOLDS + 1) * classes.count)
        self.classes, self.batches = classes, batches
        # The last axis: the sum, the sum of squares, and the cells in which the gene is detected.
        self.moments, self.by_batch = np.zeros((self.groups.count, n_genes, 3)), np.zeros((batches.count, n_genes, 1))
        self.values, self.squares, self.detected = np.moveaxis(self.moments, 2, 0)

    def add(self, logs: sparse.csr_matrix, cells: np.ndarray) -> None:
        """Add the rows of the cells at the positions `cells`."""
        groups, rows = self.groups.codes[cells], (logs.indptr, logs.indices, logs.data)
        # Group by group, so that the sums in use stay in the processor's cache.
        order = np.argsort(groups, kind="stable")
        _add(*rows, order, groups, self.moments)
        if self.batches.count > 1:
            _add(*rows, order, self.batches.codes[cells], self.by_batch)

    def by_fold(self, by_group: np.ndarray) -> np.ndarray:
        """Lay out what is kept for each group as folds x classes x columns."""
        return by_group.reshape(N_FOLDS + 1, self.classes.count, -1)

    def moments_without(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each class's means, free of batch offsets, and its variances, which include them."""

        def outside_fold(by_group: np.ndarray) -> np.ndarray:
            by_fold = self.by_fold(by_group)
            return by_fold.sum(axis=0) - by_fold[fold]

        sizes = outside_fold(self.groups.sizes)
        means = outside_fold(self.values) / sizes
        scatter = np.maximum(outside_fold(self.squares) - sizes * means**2, 0)
        variances = (scatter + _PRIOR_CELLS * scatter.sum(axis=0) / sizes.sum()) / (sizes + _PRIOR_CELLS)
        if self.batches.count > 1:
            class_sums = self.by_fold(self.values).sum(axis=0)
            offsets = batch_offsets(class_sums, self.by_batch[:, :, 0], self.classes.table(self.batches))
            means -= outside_fold(self.groups.table(self.batches)) @ offsets / sizes
            variances += np.mean(offsets**2, axis=0)
        return means, variances


def markers_per_pair(n_classes: int) -> int:
    """Return how many genes each ordered pair of classes gives."""
    return round(500 * (2 / 3) ** np.log2(n_classes))


def contrast_markers(sums: GeneSums, pool: Threads) -> np.ndarray:
    """Return folds x genes: the markers found without each fold, by difference of means over pooled spread."""
    return np.array(pool.map(lambda fold: _top_genes(*sums.moments_without(fold)), range(N_FOLDS)))


def median_candidates(sums: GeneSums) -> np.ndarray:
    """Mark the genes whose median can be above zero in some class."""
    detected = sums.by_fold(sums.detected).sum(axis=0)
    return np.asarray((2 * detected >= sums.classes.sizes[:, None]).any(axis=0))


def median_markers(logs: sparse.csr_matrix, classes: Classes) -> np.ndarray:
    """Mark the markers by difference of class medians, as published."""
    medians = classes.medians(logs)
    return _top_genes(medians, np.zeros_like(medians))


def _top_genes(centres: np.ndarray, variances: np.ndarray) -> np.ndarray:
    # With many classes this is much of the fit, and half the bytes take half the time.
    centres, halves = centres.astype(np.float32), ((variances + _VARIANCE_FLOOR) / 2).astype(np.float32)
    n_classes, n_genes = centres.shape
    is_marker = np.zeros(n_genes, dtype=bool)
    cut = max(n_genes - markers_per_pair(n_classes), 0)
    for centre, half in zip(centres, halves, strict=True):
        scores = (centre - centres) / np.sqrt(half + halves)
        # Genes that tie with the last are all kept, so that their order does not matter.
        least = np.partition(scores, cut, axis=1)[:, [cut]]
        is_marker |= ((scores >= least) & (scores > 1e-5)).any(axis=0)
    return is_marker


@kernel
def _add(
    pointers: np.ndarray,
    columns: np.ndarray,
    logs: np.ndarray,
    order: np.ndarray,
    groups: np.ndarray,
    moments: np.ndarray,
) -> None:
    for row in order:
        span, sums = slice(pointers[row], pointers[row + 1]), moments[groups[row]]
        genes, values = columns[span], logs[span]
        for at in range(len(genes)):
            gene, value = np.uint32(genes[at]), np.float64(values[at])
            sums[gene, 0] += value
            if sums.shape[1] > 1:
                sums[gene, 1] += value * value
                sums[gene, 2] += 1


def gene_scores(basis: np.ndarray, typical_usage: np.ndarray) -> np.ndarray:
    """Return genes x factors: each gene's share of a factor, times the log of that over its share of a typical cell.

    By weight alone, the genes that every cell expresses would lead most factors.
    """
    profiles = np.column_stack([basis, basis @ typical_usage]) + 1e-30
    shares = profiles / profiles.sum(axis=0)
    return shares[:, :-1] * np.log(shares[:, :-1] / shares[:, -1:])
