"""Finding the programs of labelled cells, and telling them from the factors that are none."""

import numpy as np
from scipy import sparse

from .._data.classes import Classes
from .._nmf.products import times
from .._runtime import Threads
from .consensus import LEAST_STABILITY, ConsensusFactors, Starts
from .residuals import Residuals
from .scoring import Programs, calibrate

_LEAST_CORRELATION = 0.07
_STANDARD_ERRORS = 2
# Each further gene raises the noise that a component must exceed.
_MOST_COVARYING = 500
_FEWEST_GENES = 3
_FEWEST_CELLS = 10
# In logs of the number of genes detected. Depth that varies less than this explains nothing.
_LEAST_DEPTH_SPREAD = 0.05


def covarying_genes(
    cells: sparse.csr_matrix, is_variable: np.ndarray, classes: Classes, groups: Classes, pool: Threads
) -> np.ndarray:
    """Mark the further genes that best follow the components of all genes, however little each of them varies.

    Pure noise has no such component, so that no gene is chosen for a correlation that it has by chance.
    """
    components = Residuals.of(cells, classes).components(cells, groups, pool)
    correlations = np.where(is_variable, 0, np.linalg.norm(components, axis=1))
    least = np.sqrt(components.shape[1] / cells.shape[0]) + _threshold(cells.shape[0])
    return (correlations > least) & (correlations >= np.sort(correlations)[-_MOST_COVARYING:][0])


def find_programs(
    cells: sparse.csr_matrix,
    classes: Classes,
    groups: Classes,
    n_detected: np.ndarray,
    n_starts: int,
    rng: np.random.Generator,
    pool: Threads,
) -> tuple[Programs, np.ndarray, dict[str, int]]:
    """Find what varies within `groups`, the types of each batch. `n_detected` counts all genes that a cell shows.

    Return the programs, the share of starts that found each, and the count of other factors for each reason.
    """
    residuals = Residuals.of(cells, classes)
    components = residuals.components(cells, groups, pool)
    if not components.size:
        return calibrate(cells, classes, residuals, components), np.ones(0), {}
    starts = Starts(components, _threshold(cells.shape[0]), n_starts, rng, pool)
    found = starts.consensus()

    scores = times(cells, found.weights * residuals.gene_scales[:, None])
    whitened = _within(classes, scores, residuals.cell_scales**2) * residuals.cell_scales[:, None]
    n_own = times(cells.sign(), np.sign(found.weights))
    is_narrow = (_effective_number(found.weights) < _FEWEST_GENES) | (_effective_number(whitened) < _FEWEST_CELLS)
    faults = {
        "too weak to score a cell on": _signal_to_noise(found) < 1,
        "on very few genes or cells": is_narrow,
        "that followed sequencing depth": _share_due_to_depth(scores, classes, n_detected[:, None], n_own) > 0.5,
        "that echoed a stronger one": _share_due_to_stronger(found) > 0.5,
    }
    stability = starts.stability(found, ~np.any(list(faults.values()), axis=0))
    faults["that too few starts found"] = stability < LEAST_STABILITY
    kept, left_out = np.ones(len(stability), dtype=bool), {}
    for reason, is_faulty in faults.items():
        if (kept & is_faulty).any():
            left_out[reason] = int((kept & is_faulty).sum())
        kept &= ~is_faulty
    return calibrate(cells, classes, residuals, found.weights[:, kept]), stability[kept], left_out


def _threshold(n_cells: int) -> float:
    """Return the correlation with a factor above which a gene has a weight in it."""
    return max(_LEAST_CORRELATION, _STANDARD_ERRORS / float(np.sqrt(n_cells)))


def _within(classes: Classes, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    return values - classes.means(values, weights)[classes.codes]


def _signal_to_noise(found: ConsensusFactors) -> np.ndarray:
    """Return the variance that each factor gives to the weighted sum of its genes, over that of their noise."""
    signal = (found.weights * found.correlations).sum(axis=0) ** 2
    return signal / np.maximum(np.square(found.weights).sum(axis=0), 1e-300)


def _effective_number(values: np.ndarray) -> np.ndarray:
    """Count the rows that carry each column, as its participation ratio."""
    return np.square(values).sum(axis=0) ** 2 / np.maximum((values**4).sum(axis=0), 1e-300)


def _share_due_to_depth(scores: np.ndarray, classes: Classes, n_detected: np.ndarray, n_own: np.ndarray) -> np.ndarray:
    """Return the share of each score's variance within types that follows the number of genes detected.

    A real program moves that number too, as it adds its own genes and crowds out others. So the score must follow it
    the same way with those genes and without them.
    """
    scores = _within(classes, scores)

    def correlation(n_genes: np.ndarray) -> np.ndarray:
        depth = _within(classes, np.log1p(n_genes))
        variances = (depth.var(axis=0) + _LEAST_DEPTH_SPREAD**2) * scores.var(axis=0)
        return (depth * scores).mean(axis=0) / np.sqrt(variances + 1e-300)

    return correlation(n_detected) * correlation(n_detected - n_own)


def _share_due_to_stronger(found: ConsensusFactors) -> np.ndarray:
    """Return how much of the joint movement of each factor's genes is due to stronger factors, and not to itself.

    A strong program leaves such echoes: the genes that it lowers, and those that it raises more in one type.
    """
    movements = np.square(found.correlations.T @ found.weights)
    stronger = np.triu(movements, 1).sum(axis=0)
    return stronger / np.maximum(stronger + np.diag(movements), 1e-300)
