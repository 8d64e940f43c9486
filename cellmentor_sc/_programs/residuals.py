"""What varies within types: its genes, and the components that stand above the noise."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import linalg, sparse

from .._data.classes import Classes
from .._data.csr import with_values
from .._nmf.normalisation import TOTAL
from .._nmf.products import tiles, times
from .._runtime import Threads
from .._transfer.gene_sums import SQUARES, VALUES, gene_sums

_N_VARIABLE = 2000
_FEWEST_CELLS = 10
_LEAST_SHARE_OF_CELLS = 0.005
_MOST_COMPONENTS = 40
_SCALING_STEPS = 6
# A component nearer to the largest eigenvalue of pure noise is itself largely noise.
_ABOVE_NOISE = 1.15
_BLOCK_WIDTH = 48
# Each step halves the error of a component that is just far enough above the noise.
_LANCZOS_STEPS = 10
_JITTER = 1e-3


def per_total(linear: sparse.csr_matrix, totals: np.ndarray) -> sparse.csr_matrix:
    """Scale each cell to one total. There is no log, so a mixture of cells stays the sum of its parts."""
    factors = (TOTAL / np.where(totals > 0, totals, 1)).astype(np.float32)
    values = linear.data * factors.repeat(np.diff(linear.indptr))
    return with_values(linear, values)


def moments(cells: sparse.csr_matrix, classes: Classes, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted mean of each type, and each gene's weighted sum of squares about those means."""
    sums = gene_sums(cells, classes, values=cells, weights=weights, totals=np.ones(len(weights)))
    means = sums[VALUES] / np.bincount(classes.codes, weights)[:, None]
    return means, (sums[SQUARES] - means * sums[VALUES]).sum(axis=0)


def gene_dispersions(cells: sparse.csr_matrix, classes: Classes, weights: np.ndarray) -> np.ndarray:
    """Return each gene's variance within types over its mean, or 0 if it is constant or too rarely seen to judge."""
    (means, scatter), sizes = moments(cells, classes, weights), np.bincount(classes.codes, weights)
    is_seen = cells.getnnz(axis=0) >= max(_FEWEST_CELLS, _LEAST_SHARE_OF_CELLS * cells.shape[0])
    is_usable = is_seen & (scatter > 1e-6 * (sizes @ means**2))
    return np.divide(scatter, sizes @ means, out=np.zeros_like(scatter), where=is_usable)


def most_variable(dispersions: np.ndarray) -> np.ndarray:
    """Mark the usable genes with the highest dispersion."""
    return (dispersions > 0) & (dispersions >= np.sort(dispersions)[-_N_VARIABLE:][0])


@dataclass(frozen=True)
class Residuals:
    """Scales for genes and cells that even out the noise (biwhitening), and the types' mean profiles on that scale."""

    gene_scales: np.ndarray
    cell_scales: np.ndarray
    profiles: np.ndarray

    @classmethod
    def of(cls, cells: sparse.csr_matrix, classes: Classes) -> Residuals:
        squares = with_values(cells, np.square(cells.data))
        weights = np.ones(cells.shape[0])
        for _ in range(_SCALING_STEPS):
            means, scatter = moments(cells, classes, weights)
            scales = np.sqrt(len(weights) / scatter)
            identity = span(means * scales)
            lengths = squares @ scales**2 - np.square(times(cells, identity * scales[:, None])).sum(axis=1)
            # The floor is for a cell that has none of the genes.
            weights = 1 / np.maximum(lengths, 0.05 * np.median(lengths[lengths > 1e-6 * lengths.max()]))
            weights *= len(scales) - identity.shape[1]
        return cls(scales, np.sqrt(weights), means * scales)

    def components(self, cells: sparse.csr_matrix, groups: Classes, pool: Threads) -> np.ndarray:
        """Return genes x components: each gene's correlation with each component of what varies within `groups`.

        The components are found apart from all mixtures of types, but the correlations are those of the whole values.
        Otherwise a type that is commoner in one condition would leave its markers in the response to it.
        """
        (n_cells, n_genes), identity = cells.shape, span(self.profiles).astype(np.float32)
        scales, parts = self.gene_scales[:, None].astype(np.float32), tiles(cells, _BLOCK_WIDTH)
        weights, sizes = self.cell_scales**2, self._sizes(cells, groups)

        def scatter_times(axes: np.ndarray) -> np.ndarray:
            """Multiply by the scatter of the whitened, centred cells, which stay sparse."""
            scaled = axes * scales
            scores = np.vstack(pool.map(lambda part: times(part.by_cell, scaled), parts))
            scores = weights[:, None] * (scores - sizes[:, None] * groups.sums(scores, weights)[groups.codes])
            scores = (scores - weights[:, None] * groups.sums(scores, sizes)[groups.codes]).astype(np.float32)
            return scales * reduce(np.add, pool.imap(lambda part: part.cross(scores[part.rows]), parts))

        def unmixed(axes: np.ndarray) -> np.ndarray:
            return axes - identity @ (identity.T @ axes)

        values, vectors = leading_eigenpairs(lambda axes: unmixed(scatter_times(unmixed(axes))), n_genes)
        # The upper edge of the Marchenko-Pastur law.
        is_signal = values > _ABOVE_NOISE * (np.sqrt(n_cells) + np.sqrt(n_genes)) ** 2
        return scatter_times(unmixed(vectors))[:, is_signal] / np.sqrt(values[is_signal] * n_cells)

    def _sizes(self, cells: sparse.csr_matrix, groups: Classes) -> np.ndarray:
        """Return the multiple of its group's weighted sum that fits each cell best.

        With a plain mean, a program that takes much of the total would seem to be its opposite, in which all other
        genes rise.
        """
        sizes = np.zeros(cells.shape[0])
        for members in groups.members():
            own = cells[members]
            total = own.T @ self.cell_scales[members] ** 2 * self.gene_scales
            sizes[members] = own @ (total * self.gene_scales) / max(total @ total, 1e-300)
        return sizes


def span(profiles: np.ndarray) -> np.ndarray:
    """Return genes x axes: an orthonormal basis of all mixtures of the profiles."""
    return linalg.orth(profiles.T, rcond=1e-6)


def leading_eigenpairs(multiply: Callable[[np.ndarray], np.ndarray], size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest eigenvalues of a symmetric operator and their vectors, by block Lanczos.

    scipy's `eigsh` takes one vector at a time, and so over ten times as many passes over the cells.
    """
    if size <= _BLOCK_WIDTH * _LANCZOS_STEPS:
        basis = np.eye(size, dtype=np.float32)
        images = multiply(basis)
    else:
        rng, block = np.random.default_rng(0), np.zeros((size, _BLOCK_WIDTH), np.float32)
        basis = images = block[:, :0]
        for _ in range(_LANCZOS_STEPS):
            # With few cells the basis soon holds all their directions. A little noise then gives new ones, where
            # rounding errors would repeat old ones, and with them their eigenvalues.
            block += _JITTER * (block.std() or 1) * rng.standard_normal(block.shape, np.float32)
            # Once is not enough in float32.
            for _ in range(2):
                block = linalg.qr(block - basis @ (basis.T @ block), mode="economic")[0]
            basis, block = np.hstack([basis, block]), multiply(block)
            images = np.hstack([images, block])
    values, vectors = linalg.eigh(basis.T @ images, driver="evd")
    return values[-_MOST_COMPONENTS:].astype(np.float64), basis @ vectors[:, -_MOST_COMPONENTS:]
