"""How poorly a cell fits its best type, by three signs. Each is about 0 for a cell of the reference.

- It lacks that type's own markers, and is hardly nearer to it than to the average of all: a new type among known ones.
- It has the type's profile as a whole, but not the finer signature that sets the type apart: a relative.
- It shows genes that no type does, by more than the types differ among themselves: another lineage.

Another platform or species brings a little of each, which is allowed for. A query without one is held to less.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from .._nmf.normalisation import row_totals
from .._runtime import kernel
from .classifier import PRIOR_CELLS, Classifier, Match
from .profiles import Profiles

UNKNOWN_ABOVE = 1.0

# What is allowed of each sign.
_ALLOWED = np.array([[0.77], [0.29], [0.68]])
# The novelty of the better types of a query from a distant platform.
_DISTANT = 0.7
# Types may differ less than platforms do. A cell with its type's own genes is then allowed what a platform brings.
_PLATFORM_DIVERSITY = 0.1

# A gene is foreign as far as its count is unlikely at this many times the share that it has in any type.
_FOLD = 4.0
# It counts from this Poisson deviance on, and in full from twice as much.
_SURPRISE = 4.0
# Reads of full-length protocols are many to a molecule, so a cell is taken to have at most this many for each gene.
_COUNTS_PER_GENE = 3


class ForeignGenes:
    """The share of a cell's genes that it expresses far more than any type does."""

    def __init__(self, profiles: Profiles) -> None:
        shares = profiles.shares / np.maximum(profiles.shares.sum(axis=1, keepdims=True), 1e-12)
        self._limits = (_FOLD * (shares.max(axis=0) + 1e-9)).astype(np.float32)

    def __call__(self, linear: sparse.csr_matrix) -> np.ndarray:
        suspects = np.empty(np.diff(linear.indptr).max(initial=0) + 1, dtype=np.uint32)
        has_genes, lowest = np.diff(linear.indptr) > 0, np.ones(linear.shape[0])
        lowest[has_genes] = np.minimum.reduceat(linear.data, linear.indptr[:-1][has_genes])
        rows = linear.indptr, linear.indices, linear.data
        return _foreign_shares(*rows, row_totals(linear), lowest, self._limits, suspects)


def novelty(classifier: Classifier, match: Match, foreign: np.ndarray) -> np.ndarray:
    """Return about 0 for a typical cell of its best type, and above 1 for a stranger."""
    best = match.best
    own, gram = match.products[np.arange(len(best)), best], classifier.gram.diagonal()
    strength = own / np.maximum(gram[best], 1e-9)
    lead = own - match.products.mean(axis=1) - strength * (gram[best] - gram.mean()) / 2
    lead /= np.maximum(classifier.mean_distances[best] / 2, 1e-9)
    signs = (
        1 - (match.specificity + lead) / 2,
        match.similarity - strength,
        np.sqrt(
            foreign / np.maximum(classifier.diversity, _PLATFORM_DIVERSITY * np.clip(match.specificity, 0, 1) ** 2)
        ),
    )
    # Nearly the worst of the three, but two middling signs count for more than one.
    return np.linalg.norm(np.maximum(signs, 0) / _ALLOWED, ord=4, axis=0)


def unused_allowance(novelties: np.ndarray, types: np.ndarray, weights: np.ndarray) -> float:
    """Return what to add to the novelty of a query whose better types fit well: no platform excuses the rest."""
    cells, totals = np.bincount(types), np.bincount(types, weights)
    means = (np.bincount(types, weights * novelties) / np.maximum(totals, 1e-9))[cells > 0]
    order, says = np.argsort(means), (cells / (cells + PRIOR_CELLS))[cells > 0]
    level = np.interp(says.sum() / 4, np.cumsum(says[order]) - says[order] / 2, means[order])
    return float(max(_DISTANT - level, 0) / 2)


@kernel
def _foreign_shares(
    pointers: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    totals: np.ndarray,
    lowest: np.ndarray,
    limits: np.ndarray,
    suspects: np.ndarray,
) -> np.ndarray:
    shares = np.zeros(len(pointers) - 1, dtype=np.float32)
    for row in range(len(shares)):
        span = slice(pointers[row], pointers[row + 1])
        genes, cell, total = columns[span], values[span], totals[row]
        depth, n_foreign = min(total / lowest[row], _COUNTS_PER_GENE * len(cell)), 0.0
        # The surprise is less than count x √(count / expected) / 2, so that few genes need a log.
        n_suspects, bar = np.uint32(0), (2 * _SURPRISE / depth) ** 2 * total**3
        for at in range(len(cell)):
            value, limit = np.float64(cell[at]), limits[np.uint32(genes[at])]
            suspects[n_suspects] = at
            n_suspects += np.uint32((value > total * limit) & (value * value * value > bar * limit))
        for place in suspects[:n_suspects]:
            count, expected = depth * cell[place] / total, depth * limits[genes[place]]
            # The Poisson deviance, from a floor up to a ceiling, so that no one gene decides.
            surprise = count * np.log(count / expected) - count + expected
            n_foreign += min(max(surprise / _SURPRISE - 1, 0), 1)
        shares[row] = n_foreign / max(len(cell), 1)
    return shares
