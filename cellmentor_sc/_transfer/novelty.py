"""How poorly a cell fits its best type, by three signs. Each is about 0 for a cell of the reference.

- It lacks that type's own markers, and is hardly nearer to it than to the average of all: a new type among known ones.
- It has the type's profile as a whole, but not the finer signature that sets the type apart: a relative.
- It shows genes that no type does, by more than the types differ among themselves: another lineage.

Another platform or species brings a little of each, which is allowed for. A query without one is held to less.
"""

import numpy as np
from scipy import sparse

from .._data.csr import Csr, csr_arrays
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
    """Sets cells against the most that any type shows of each gene. `columns` marks the genes of `profiles`."""

    def __init__(self, profiles: Profiles, columns: np.ndarray) -> None:
        shares = profiles.shares / np.maximum(profiles.shares.sum(axis=1, keepdims=True), 1e-12)
        self._limits = np.full(len(columns), np.inf, dtype=np.float32)
        self._limits[columns] = _FOLD * (shares.max(axis=0) + 1e-9)

    def __call__(self, linear: sparse.csr_matrix) -> np.ndarray:
        """Return three rows, on those genes: each cell's total, its number of genes, and the share that is foreign."""
        return _foreign_shares(csr_arrays(linear), self._limits, int(np.diff(linear.indptr).max(initial=0)))


def novelty(classifier: Classifier, match: Match, foreign: np.ndarray) -> np.ndarray:
    """Return about 0 for a typical cell of its best type, and above 1 for a stranger."""
    best = match.best
    own, gram = match.products[np.arange(len(best)), best], classifier.gram.diagonal()
    strength = own / np.maximum(gram[best], 1e-9)
    lead = own - match.products.mean(axis=1) - strength * (gram[best] - gram.mean()) / 2
    lead /= np.maximum(classifier.mean_distances[best] / 2, 1e-9)
    diversity = np.maximum(classifier.diversity, _PLATFORM_DIVERSITY * np.clip(match.specificity, 0, 1) ** 2)
    signs = 1 - (match.specificity + lead) / 2, match.similarity - strength, np.sqrt(foreign / diversity)
    # Nearly the worst of the three, but two middling signs count for more than one.
    return np.linalg.norm(np.maximum(signs, 0) / _ALLOWED, ord=4, axis=0)


def unused_allowance(novelties: np.ndarray, types: np.ndarray, weights: np.ndarray) -> float:
    """Return what to add to the novelty of a query whose better types fit well: no platform excuses the rest."""
    cells, totals = np.bincount(types), np.bincount(types, weights)
    means = (np.bincount(types, weights * novelties) / np.maximum(totals, 1e-9))[cells > 0]
    order, type_weights = np.argsort(means), (cells / (cells + PRIOR_CELLS))[cells > 0]
    level = np.interp(type_weights.sum() / 4, np.cumsum(type_weights[order]) - type_weights[order] / 2, means[order])
    return float(max(_DISTANT - level, 0) / 2)


@kernel
def _foreign_shares(rows: Csr, limits: np.ndarray, longest: int) -> np.ndarray:
    """Each step has a loop of its own, so that the simple ones are vectorised."""
    pointers, columns, values = rows
    found, bits, none = np.zeros((3, len(pointers) - 1)), values.view(np.int32), np.int32(2**31 - 1)
    own, is_suspect, suspects = (
        np.empty(longest, np.float32),
        np.empty(longest, np.uint32),
        np.empty(longest, np.uint32),
    )
    for row in range(len(pointers) - 1):
        span = slice(pointers[row], pointers[row + 1])
        genes, cell, cell_bits = columns[span], values[span], bits[span]
        for at in range(len(cell)):
            own[at] = limits[np.uint32(genes[at])]
        total, n_genes, lowest, n_suspects, n_foreign = 0.0, 0, none, np.uint32(0), 0.0
        for at in range(len(cell)):
            total += cell[at] if own[at] < np.inf else 0.0
            n_genes += own[at] < np.inf
        # Positive floats are ordered as their bits are, and only a minimum of integers can be vectorised.
        for at in range(len(cell)):
            value = cell_bits[at]
            lowest = min(lowest, value if own[at] < np.inf else none)
        if not n_genes:
            continue
        depth = min(total / float(np.int32(lowest).view(np.float32)), _COUNTS_PER_GENE * n_genes)
        # The surprise is less than count x √(count / expected) / 2, so that few genes need a log.
        per_total, bar = np.float32(1 / total), np.float32((2 * _SURPRISE / depth) ** 2)
        for at in range(len(cell)):
            share = cell[at] * per_total
            is_suspect[at] = (share > own[at]) & (share * share * share > bar * own[at])
        for at in range(len(cell)):
            suspects[n_suspects] = at
            n_suspects += is_suspect[at]
        for at in suspects[:n_suspects]:
            count, expected = depth * cell[at] / total, depth * own[at]
            # The Poisson deviance, from a floor up to a ceiling, so that no one gene decides.
            n_foreign += min(max((count * np.log(count / expected) - count + expected) / _SURPRISE - 1, 0), 1)
        found[0, row], found[1, row], found[2, row] = total, n_genes, n_foreign / n_genes
    return found
