"""How much a cell uses each program, by profiles of the types from which no cell's counts can be worked out."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize, sparse

from .._data.classes import Classes
from .._nmf.nnls import nnls
from .._nmf.products import times
from .residuals import Residuals

_RESTING_QUANTILE = 0.25
_FULL_QUANTILE = 0.99
# The mean of fewer cells shows too much of each, however it is rounded.
FEWEST_OF_A_TYPE = 10


@dataclass(frozen=True)
class Programs:
    """`weights` (genes x programs) and the types' resting `profiles` (types x genes), both on `gene_scales`."""

    gene_scales: np.ndarray
    profiles: np.ndarray
    weights: np.ndarray
    units: np.ndarray

    def usage(self, cells: sparse.csr_matrix, *, are_bulk: bool = False) -> np.ndarray:
        """Return how far each program's own genes stand above their resting level in each cell.

        A regression on all programs would let one program's usage move with the genes of another, and against its own.
        The resting level is that of the mixture of types that fits the cell, so no label is needed.

        Bulk samples are scaled to that mixture, since a few genes such as the globins can sway their totals. They are
        not cut off at 0, below which another platform can put all of them.
        """
        n_types = len(self.profiles)
        basis, gram = self._basis
        products = times(cells, basis)
        mixture = nnls(gram, products)[:, :n_types]
        sizes = mixture.sum(axis=1, keepdims=True)
        sizes[sizes == 0] = 1
        scores, resting = products[:, n_types:], np.einsum("ct,tp->cp", mixture / sizes, gram[:n_types, n_types:])
        excess = scores / sizes - resting if are_bulk else np.maximum(scores - resting, 0)
        return (excess / self.units).astype(np.float32)

    def on_genes(self, kept: np.ndarray) -> Programs:
        """Return the programs that give about the same usage from some of the genes."""
        return Programs(
            self.gene_scales[kept], self.profiles[:, kept], self.weights[kept], self.units * self.cover(kept)
        )

    def cover(self, kept: np.ndarray) -> np.ndarray:
        """Return the share of each program that lies on some of the genes."""
        return np.square(self.weights[kept]).sum(axis=0) / np.square(self.weights).sum(axis=0)

    @cached_property
    def _basis(self) -> tuple[np.ndarray, np.ndarray]:
        basis = np.hstack([self.profiles.T, self.weights])
        return basis * self.gene_scales[:, None], basis.T @ basis


def calibrate(cells: sparse.csr_matrix, classes: Classes, residuals: Residuals, weights: np.ndarray) -> Programs:
    """Put a usage of 0 at the lower quartile of each type, and 1 at the 99th percentile of all cells."""
    gene_scales, means = residuals.gene_scales, residuals.profiles
    scores = times(cells, weights * gene_scales[:, None])
    resting = np.array([np.quantile(scores[members], _RESTING_QUANTILE, axis=0) for members in classes.members()])
    profiles = rounded_profiles(means + (resting - means @ weights) @ np.linalg.pinv(weights), classes.sizes)
    usage = Programs(gene_scales, profiles, weights, np.ones(weights.shape[1])).usage(cells)
    units = np.quantile(usage, _FULL_QUANTILE, axis=0)
    return Programs(gene_scales, profiles, weights, np.where(units > 0, units, usage.max(axis=0) + 1e-30))


def rounded_profiles(profiles: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Round profiles whose cells have unit noise to half a standard error, which adds 2% to their variance.

    An exact mean can be solved for each cell's counts, since those are whole numbers and each cell has its own total.
    """
    steps = 0.5 / np.sqrt(sizes)[:, None]
    return np.round(profiles / steps) * steps


def rounded_shares(shares: np.ndarray) -> np.ndarray:
    """Round positive shares in steps of a tenth. The exact share of a gene that one cell has would name that cell."""
    rounded = 1.1 ** np.round(np.log(shares) / np.log(1.1))
    return rounded / rounded.sum()


def estimated_sizes(profiles: np.ndarray, weights: np.ndarray, overall: np.ndarray, n_cells: int) -> np.ndarray:
    """Return about how many cells each type had, from the mixture of their profiles that gives the `overall` one."""
    # The profiles are at rest, so the programs take part.
    mixture = optimize.nnls(np.hstack([profiles.T, weights]), overall)[0][: len(profiles)]
    return n_cells * mixture / mixture.sum()
