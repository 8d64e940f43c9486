"""How far each type has moved in a query, and in each of its batches, found without labels.

Expectation-maximisation alternates between sharing cells out among the types and moving the types to their cells.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from .._data.classes import Classes
from .._runtime import kernel
from .classifier import PRIOR_CELLS, Classifier, nearest_distances

_STEPS = 3
# Of the types' sizes. With none, an absent type would take half of a common one. With all, rare ones would starve.
_PRIOR_POWER = 0.6
# In a sample of fewer types, a shift cannot be told from a type's own spread, and the others would move in on it.
_FEWEST_TYPES = 1.8
# So would types that overlap: the squared distance to the nearest type, in units of noise, for a move in full.
_SEPARATION = 25.0


@dataclass(frozen=True)
class Moves:
    """Tables of types x axes: the first for a whole query, and then one for each of `batches`, which are sorted."""

    tables: np.ndarray
    batches: np.ndarray

    @classmethod
    def fit(cls, batches: np.ndarray, start: np.ndarray, fit: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Moves:
        """Call `fit(rows, prior moves)` for all rows, and from there for each batch that is large enough."""
        common, (codes, inverse) = fit(np.arange(len(batches)), start), np.unique(batches, return_inverse=True)
        members = Classes(inverse, len(codes)).members() if len(codes) > 1 else []
        large = [at for at, rows in enumerate(members) if len(rows) >= PRIOR_CELLS]
        return cls(np.array([common, *(fit(members[at], common) for at in large)]), codes[large])

    def positions(self, batches: np.ndarray) -> np.ndarray:
        """Return the table of each cell, given its batch."""
        return np.where(np.isin(batches, self.batches), np.searchsorted(self.batches, batches) + 1, 0)


def variety(sizes: np.ndarray) -> float:
    """Return 0 for a sample that is mostly of one type, and up to 1 for one of several, given the cells of each."""
    return float(np.clip(sizes.sum() ** 2 / max(sizes @ sizes, 1) - _FEWEST_TYPES, 0, 1))


def type_moves(
    shares: np.ndarray, weights: np.ndarray, places: np.ndarray, centres: np.ndarray, most: np.ndarray | float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Return each type's move, which mixes that to its own cells with the mean move, and the weight of its own.

    `shares` is cells x types, `weights` are the numbers of cells that the rows stand for, and `most` limits that.
    """
    weighted = shares * weights[:, None]
    totals = weighted.sum(axis=0)[:, None] + 1e-12
    n_cells = totals**2 / (weights @ weighted + 1e-12)[:, None]
    own_weight = most * n_cells / (n_cells + PRIOR_CELLS)
    own = own_weight * (weighted.T @ places / totals - centres)
    return own + (1 - own_weight) * own.sum(axis=0) / (own_weight.sum() + 1), own_weight


class Shift:
    """The moves of the discriminant's types, from the `products` of a sample of cells that are not novel.

    A table's last column is the share of each type's profile that the query's cells have not replaced.
    """

    def __init__(self, classifier: Classifier, products: np.ndarray, batches: np.ndarray, weights: np.ndarray) -> None:
        values, vectors = linalg.eigh(classifier.fitted_gram)
        self._classifier, self._whiten = classifier, vectors / np.sqrt(np.maximum(values, 1e-6 * values[-1] + 1e-12))
        self._types, best = classifier.fitted_gram @ self._whiten, classifier.log_likelihoods(products).argmax(axis=1)
        places, strengths = products @ self._whiten, classifier.strengths(products, best)[:, None]
        separation = np.median(nearest_distances(classifier.gram))
        # The profile of a few cells draws others too, and would follow them. Of a handful, it hardly moves at all.
        most = (classifier.sizes / (classifier.sizes + PRIOR_CELLS))[:, None]
        freedom = np.minimum(2 * classifier.sizes / PRIOR_CELLS, 1)[:, None]

        def fit(rows: np.ndarray, prior: np.ndarray) -> np.ndarray:
            sizes, table = np.bincount(best[rows], weights[rows], len(prior)), prior
            trust = variety(sizes) * min(separation / _SEPARATION, 1) ** 2
            for _ in range(_STEPS if trust else 0):
                scores = classifier.log_likelihoods(products[rows] + places[rows] @ table.T[:-1], self._growth(table))
                cells, centres = places[rows] / strengths[rows], self._types + prior[:, :-1]
                shares = special.softmax(scores + _PRIOR_POWER * np.log(sizes + 1), axis=1)
                sizes = weights[rows] @ shares
                moves, own_weight = type_moves(shares, weights[rows], cells, centres, most)
                table = prior + trust * np.hstack([moves * freedom, -own_weight * prior[:, -1:]])
            return table

        self._moves = Moves.fit(batches, np.pad(0 * self._types, [(0, 0), (0, 1)], constant_values=1), fit)
        self._growths = self._growth(self._moves.tables)
        self._transposed = self._moves.tables[:, :, :-1].swapaxes(1, 2).copy()

    def gains(self, products: np.ndarray, batches: np.ndarray) -> np.ndarray:
        """Return what it adds to some cells' log-likelihoods that the types have moved."""
        own, log_likelihoods = self._moves.positions(batches), self._classifier.log_likelihoods
        moved = products + times_own(products @ self._whiten, self._transposed, own)
        return np.asarray(log_likelihoods(moved, self._growths[own]) - log_likelihoods(products))

    def _growth(self, tables: np.ndarray) -> np.ndarray:
        """Return what is added to the types' squared lengths. A profile's noise is allowed for as far as it is left."""
        moves, noise = tables[..., :-1], (self._classifier.fitted_gram - self._classifier.gram).diagonal()
        return np.asarray((moves * (2 * self._types + moves)).sum(axis=-1) + noise * (1 - tables[..., -1] ** 2))


@kernel
def times_own(rows: np.ndarray, tables: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Multiply each row by the table at its position."""
    products = np.zeros((len(rows), tables.shape[2]))
    for row in range(len(rows)):
        table, product = tables[positions[row]], products[row]
        for at in range(len(table)):
            value = rows[row, at]
            for column in range(len(product)):
                product[column] += value * table[at, column]
    return products
