"""The number of factors, by biwhitening, the Marchenko-Pastur law and eigenvector localisation."""

from dataclasses import dataclass

import numpy as np
from scipy import integrate, linalg, sparse, stats

from .._runtime import Threads, progress

MOST_CELLS = 4000
MOST_GENES = 3000

_QUADRATIC_SHARES = (0.0, 0.03, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
_FEWEST_VALUES = 10
_SINKHORN_STEPS = 100
_WIDEST_SCALE = 1e8
_SIGNIFICANCE = 0.01


@dataclass(frozen=True)
class RankEstimate:
    """The rank, and the evidence for it."""

    rank: int
    eigenvalues: np.ndarray
    is_localised: np.ndarray
    edge: float
    aspect_ratio: float
    quadratic_share: float
    ks_distance: float


def estimate_rank(linear: sparse.csr_matrix, pool: Threads) -> RankEstimate:
    """Count the components that stand above the noise and rest on particular genes."""
    counts = _counts(linear[:MOST_CELLS])
    n_cells, n_genes = counts.shape
    ratio = min(counts.shape) / max(counts.shape)
    grid, law = _marchenko_pastur(ratio)
    median = float(np.interp(0.5, law, grid))

    def spectrum(share: float) -> tuple[float, float, np.ndarray]:
        # Centring takes one dimension from the cells.
        eigenvalues = linalg.eigvalsh(_small_gram(_biwhiten(counts, share)))[::-1][: min(n_cells - 1, n_genes)]
        eigenvalues = eigenvalues * median / max(np.median(eigenvalues), 1e-12)
        return float(stats.ks_1samp(eigenvalues, lambda x: np.interp(x, grid, law)).statistic), share, eigenvalues

    spectra = progress(pool.imap(spectrum, _QUADRATIC_SHARES), "Estimating the rank", len(_QUADRATIC_SHARES))
    distance, share, eigenvalues = min(spectra, key=lambda result: result[:2])

    vectors = _gene_vectors(_biwhiten(counts, share), int((eigenvalues > grid[-1]).sum()))
    is_localised = np.zeros(len(eigenvalues), dtype=bool)
    for at, vector in enumerate(vectors):
        is_localised[at] = stats.ks_1samp(vector * np.sqrt(n_genes), stats.norm.cdf).pvalue < _SIGNIFICANCE
    # A lone component that moves all genes one way is sequencing depth, which pure noise has too.
    if is_localised.sum() == 1 and abs(vectors[is_localised.argmax()].sum()) > 0.5 * np.sqrt(n_genes):
        is_localised[:] = False
    return RankEstimate(int(is_localised.sum()), eigenvalues, is_localised, float(grid[-1]), ratio, share, distance)


def marchenko_pastur_density(x: np.ndarray, ratio: float) -> np.ndarray:
    """Return the density of the eigenvalues of pure noise of unit variance."""
    low, high = (1 - np.sqrt(ratio)) ** 2, (1 + np.sqrt(ratio)) ** 2
    return np.sqrt(np.maximum((high - x) * (x - low), 0)) / (2 * np.pi * ratio * np.maximum(x, 1e-12))


def _marchenko_pastur(ratio: float) -> tuple[np.ndarray, np.ndarray]:
    """Return a grid over the law's support, finest at its ends, and the distribution function on it."""
    grid = 1 + ratio - 2 * np.sqrt(ratio) * np.cos(np.linspace(0, np.pi, 2000))
    law = integrate.cumulative_trapezoid(marchenko_pastur_density(grid, ratio), grid, initial=0)
    return grid, law / law[-1]


def _counts(linear: sparse.csr_matrix) -> np.ndarray:
    """Return the best-detected genes as counts, whatever each cell has been multiplied by."""
    detected = linear.getnnz(axis=0)
    genes = np.sort(np.argsort(-detected, kind="stable")[:MOST_GENES])
    linear = linear[:, genes[detected[genes] >= _FEWEST_VALUES]]
    counts = linear[linear.getnnz(axis=1) >= _FEWEST_VALUES].toarray()
    counts = counts[:, counts.any(axis=0)]
    if min(counts.shape) < _FEWEST_VALUES:
        raise ValueError(
            f"The rank cannot be estimated from {counts.shape[0]} cells and {counts.shape[1]} genes that are seen "
            f"often enough: it takes {_FEWEST_VALUES} of each. Give `tl.cellmentor` a number as `n_factors=`."
        )
    for cell in counts:
        smallest = np.unique(np.append(cell, 0))[:_FEWEST_VALUES]
        # Values that differ only by rounding are one count.
        steps = np.diff(smallest)
        unit = steps[steps > 1e-3 * smallest[1:]].min()
        is_counted = np.allclose(smallest / unit, np.round(smallest / unit), rtol=0, atol=0.05)
        cell /= unit if is_counted else smallest[1]
    return counts


def _biwhiten(counts: np.ndarray, quadratic_share: float) -> np.ndarray:
    """Scale cells and genes until the noise in each has variance 1, and centre the genes."""
    variance = counts * (1 - quadratic_share + quadratic_share * counts)
    cells = np.ones(len(counts), dtype=counts.dtype)
    for _ in range(_SINKHORN_STEPS):
        previous, cells = cells, counts.shape[1] / (variance @ (len(cells) / (cells @ variance)))
        # Where no exact scaling exists, as when a few cells have most genes to themselves, the scales grow without end.
        cells = np.clip(cells / np.median(cells), 1 / _WIDEST_SCALE, _WIDEST_SCALE)
        if np.allclose(cells, previous, rtol=1e-4, atol=0):
            break
    whitened = counts * np.sqrt(cells)[:, None] * np.sqrt(len(cells) / (cells @ variance))
    return whitened - whitened.mean(axis=0)


def _small_gram(matrix: np.ndarray) -> np.ndarray:
    return matrix.T @ matrix if matrix.shape[0] >= matrix.shape[1] else matrix @ matrix.T


def _gene_vectors(whitened: np.ndarray, count: int) -> np.ndarray:
    """Return the leading eigenvectors of the genes' covariance, as rows."""
    if count == 0:
        return np.empty((0, whitened.shape[1]))
    size = min(whitened.shape)
    vectors = linalg.eigh(_small_gram(whitened), subset_by_index=(size - count, size - 1))[1].T[::-1]
    vectors = vectors if whitened.shape[0] >= whitened.shape[1] else vectors @ whitened
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
