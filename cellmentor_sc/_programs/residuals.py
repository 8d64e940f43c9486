"""What no mixture of the types explains, and its components that stand above the noise."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import linalg, sparse
from sklearn.preprocessing import normalize

from .._data.classes import Classes
from .._nmf.products import times
from .._runtime import Threads, row_slices

MOST_COMPONENTS = 40

_SCALING_STEPS = 6
# A component nearer to the largest eigenvalue of pure noise is itself largely noise.
_ABOVE_NOISE = 1.15
_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Residuals:
    """Scales for genes and cells that even out the noise (biwhitening), and the types' mean profiles on that scale."""

    gene_scales: np.ndarray
    cell_scales: np.ndarray
    profiles: np.ndarray

    @classmethod
    def of(cls, cells: sparse.csr_matrix, classes: Classes) -> Residuals:
        cells = cells.astype(np.float64)
        squares, weights = cells.power(2), np.ones(cells.shape[0])
        for _ in range(_SCALING_STEPS):
            means = classes.means(cells, weights)
            scatter = squares.T @ weights - np.bincount(classes.codes, weights) @ means**2
            scales = np.sqrt(len(weights) / scatter)
            identity = span(means * scales)
            lengths = squares @ scales**2 - np.square(times(cells, identity * scales[:, None])).sum(axis=1)
            # The floor is for a cell that has none of the genes, or is the only one of its type.
            weights = 1 / np.maximum(lengths, 0.05 * np.median(lengths[lengths > 1e-6 * lengths.max()]))
            weights *= len(scales) - identity.shape[1]
        return cls(scales, np.sqrt(weights), means * scales)

    def components(self, cells: sparse.csr_matrix, groups: Classes, pool: Threads) -> np.ndarray:
        """Return genes x components: each gene's correlation with each component of what varies within `groups`.

        The components are found apart from all mixtures of types, but the correlations are those of the whole values.
        Otherwise a type that is commoner in one condition would leave its markers in the response to it.
        """
        n_cells, n_genes = cells.shape
        identity, scales = span(self.profiles).astype(np.float32), self.gene_scales.astype(np.float32)
        means = normalize(groups.means(cells, self.cell_scales**2) * self.gene_scales).astype(np.float32)

        def whitened(rows: slice) -> np.ndarray:
            block, own = cells[rows].toarray(), means[groups.codes[rows]]
            block *= scales
            # The mean is scaled to each cell. Or a program that takes much of the total would seem to be its opposite,
            # in which all other genes rise.
            own *= np.einsum("cg,cg->c", block, own)[:, None]
            block -= own
            block *= self.cell_scales[rows, None].astype(np.float32)
            return block

        def gram(rows: slice) -> np.ndarray:
            block = whitened(rows)
            return block.T @ block

        def unmixed(rows: np.ndarray) -> np.ndarray:
            return rows - rows @ identity @ identity.T

        # The upper edge of the Marchenko-Pastur law.
        least = _ABOVE_NOISE * (np.sqrt(n_cells) + np.sqrt(n_genes)) ** 2
        if n_cells < n_genes:
            block = whitened(slice(None))
            rest = unmixed(block)
            return block.T @ _leading(rest @ rest.T, least)[1] / np.sqrt(n_cells)
        scatter = reduce(np.add, pool.imap(gram, row_slices(n_cells, _BLOCK_ROWS)))
        values, vectors = _leading(unmixed(unmixed(scatter).T), least)
        return scatter @ vectors / np.sqrt(values * n_cells)


def span(profiles: np.ndarray) -> np.ndarray:
    """Return genes x axes: an orthonormal basis of all mixtures of the profiles."""
    return linalg.orth(profiles.T, rcond=1e-6)


def _leading(gram: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = linalg.eigh(gram, subset_by_index=(max(len(gram) - MOST_COMPONENTS, 0), len(gram) - 1))
    return values[values > least], vectors[:, values > least]
