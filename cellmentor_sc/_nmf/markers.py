"""Marker genes: for each ordered pair of classes, the genes that are most clearly higher in the first."""

import numpy as np
from scipy import sparse

from .._data.classes import Classes
from .._runtime import kernel

_VARIANCE_FLOOR = 0.1
_PRIOR_CELLS = 5
_TIE = 1 - 1e-5
_LEAST_SCORE = np.float32(1e-3 / _TIE)


def markers_per_pair(n_classes: int) -> int:
    """Return how many genes each ordered pair of classes gives."""
    return round(500 * (2 / 3) ** np.log2(n_classes))


def marker_priority(means: np.ndarray, variances: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Rate each gene by its difference of means over pooled spread. Those of 1 or more are the markers."""
    pooled = np.average(variances, axis=0, weights=sizes)
    shrunk = (sizes[:, None] * variances + _PRIOR_CELLS * pooled) / (sizes[:, None] + _PRIOR_CELLS)
    # A panel's every gene would otherwise rank among the markers of every pair.
    return _priority(means, shrunk, min(markers_per_pair(len(means)), means.shape[1] // 4 + 1))


def median_markers(logs: sparse.csr_matrix, classes: Classes) -> np.ndarray:
    """Mark the markers by difference of class medians, as published."""
    # Only these can have a median above zero.
    markers = (2 * classes.sums(logs.sign()) >= classes.sizes[:, None]).any(axis=0)
    medians = classes.medians(logs[:, markers])
    markers[markers] = _priority(medians, np.zeros_like(medians), markers_per_pair(classes.count)) >= 1
    return markers


def _priority(centres: np.ndarray, variances: np.ndarray, per_pair: int) -> np.ndarray:
    """Return each gene's best score in any ordered pair of classes, over that of the pair's last marker."""
    # With many classes this is much of the fit, and half the bytes take half the time.
    centres, halves = (np.array(table, np.float32, order="C") for table in (centres, (variances + _VARIANCE_FLOOR) / 2))
    priority, scores = np.zeros((2, centres.shape[1]), dtype=np.float32)
    if len(priority):
        _raise_priority(centres, halves, scores, np.empty(min(per_pair, len(priority)), dtype=np.float32), priority)
    return priority


@kernel
def _raise_priority(
    centres: np.ndarray, halves: np.ndarray, scores: np.ndarray, best: np.ndarray, priority: np.ndarray
) -> None:
    for first in range(len(centres)):
        for second in range(first):
            for gene in range(len(scores)):
                spread = np.sqrt(halves[first, gene] + halves[second, gene])
                scores[gene] = (centres[first, gene] - centres[second, gene]) / spread
            # Genes that tie with the last are all kept, so that neither their order nor rounding matters.
            up = np.float32(1 / (_TIE * _last_of_best(scores, np.float32(1), best)))
            down = np.float32(-1 / (_TIE * _last_of_best(scores, np.float32(-1), best)))
            for gene in range(len(scores)):
                priority[gene] = max(priority[gene], scores[gene] * up, scores[gene] * down)


@kernel
def _last_of_best(scores: np.ndarray, sign: np.float32, best: np.ndarray) -> np.float32:
    """Return the least of the `len(best)` highest signed scores, or else the least that a marker needs."""
    for at in range(len(best)):
        best[at] = _LEAST_SCORE
    least = _LEAST_SCORE
    for gene in range(len(scores)):
        score = sign * scores[gene]
        if score > least:
            at = 1
            while at < len(best) and best[at] < score:
                best[at - 1] = best[at]
                at += 1
            best[at - 1] = score
            least = best[0]
    return least


def gene_scores(basis: np.ndarray, typical_usage: np.ndarray) -> np.ndarray:
    """Return genes x factors: each gene's share of a factor, times the log of that over its share of a typical cell.

    By weight alone, the genes that every cell expresses would lead most factors.
    """
    profiles = np.column_stack([basis, basis @ typical_usage]) + 1e-30
    shares = profiles / profiles.sum(axis=0)
    return shares[:, :-1] * np.log(shares[:, :-1] / shares[:, -1:])
