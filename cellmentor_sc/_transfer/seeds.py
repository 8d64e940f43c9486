"""From lists of marker genes to the cells that a model can learn each type from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._data.classes import Classes

FEWEST_SEEDS = 3
_POOLING_STEPS = 5
# In logs of counts per 10,000: the range and the mean of a gene that is hardly ever seen.
_STRAY_RANGE, _STRAY_LEVEL = 0.1, 0.03
_LEAST_STRENGTH = 0.15
# The second is of the better lists' lead. Where all types are close relatives, no list leads by much.
_LEAST_LEAD, _LEAST_RELATIVE_LEAD = 0.05, 0.18
# Of a list's score at its best. A cell below it may be of a type that has no list, and is not learned from.
LISTED_ABOVE = 0.5


@dataclass(frozen=True)
class Seeds:
    """Each cell's list if it is a seed, or else -1, and how well it fits its best list: about 1 for a seed.

    `doubtful` are the lists that were kept, but narrowly.
    """

    lists: np.ndarray
    fits: np.ndarray
    doubtful: np.ndarray


def find_seeds(logs: np.ndarray, lists: Sequence[np.ndarray], neighbours: sparse.csr_matrix) -> Seeds:
    """Drop the lists whose type is absent, weakest first, and give each other list its clearest cells.

    `lists` are columns of `logs`, and each row of `neighbours` averages a cell's neighbours.
    """
    scores, kept = _scores(neighbours @ (neighbours @ logs), lists), np.arange(len(lists))
    while len(kept):
        seeds = _clearest(scores[:, kept])
        if (seeds.sizes[:-1] < FEWEST_SEEDS).any():
            kept = np.delete(kept, np.flatnonzero(seeds.sizes[:-1] == seeds.sizes[:-1].min()))
            continue
        table = seeds.means(scores[:, kept])[:-1]
        own, level = table.diagonal(), np.empty(len(kept))
        for at, cells in enumerate(seeds.members()[:-1]):
            # Without the highest gene, which may serve another type as well.
            means = np.sort(logs[np.ix_(cells, lists[kept[at]])].mean(axis=0))
            level[at] = means[: max(len(means) - 1, 1)].mean()
        # The genes of a type that is there are expressed, peak in the same cells, and beat every other list in those.
        strength = level / (level + _STRAY_LEVEL) * own
        lead = strength * (own - (table - np.diag(own)).max(axis=1))
        least_lead = min(_LEAST_LEAD, _LEAST_RELATIVE_LEAD * np.quantile(lead, 0.75)) + 1e-9
        evidence = np.minimum(strength / _LEAST_STRENGTH, lead / least_lead)
        if evidence.min() >= 1:
            fits = (scores[:, kept] / own).max(axis=1)
            # A type with no list is a whole population. A few cells that lack a rare gene by chance are not.
            for _ in range(_POOLING_STEPS):
                fits = neighbours @ fits
            return Seeds(np.append(kept, -1)[seeds.codes], fits, kept[lead < 2 * _LEAST_LEAD])
        kept = np.delete(kept, evidence.argmin())
    return Seeds(np.full(len(logs), -1), np.zeros(len(logs)), kept)


def _scores(smoothed: np.ndarray, lists: Sequence[np.ndarray]) -> np.ndarray:
    """Average each list's genes, each from 0 at its lowest to 1 at its peak, which no type's abundance changes."""
    low, high = np.quantile(smoothed, 0.05, axis=0), smoothed.max(axis=0)
    # A gene that is high in every cell has little say.
    weights = (high - low + _STRAY_RANGE) / (high + _STRAY_RANGE)
    scaled = np.maximum(smoothed - low, 0) / (high - low + _STRAY_RANGE)
    return np.column_stack([np.average(scaled[:, genes], axis=1, weights=weights[genes]) for genes in lists])


def _clearest(scores: np.ndarray) -> Classes:
    """Return the half of each list's cells in which it leads by most. All other cells are in one further class."""
    n_lists, best = scores.shape[1], scores.argmax(axis=1)
    second, first = np.sort(np.pad(scores, [(0, 0), (1, 0)]), axis=1)[:, -2:].T
    best[first <= LISTED_ABOVE * scores.max(axis=0)[best]] = n_lists
    order = np.argsort(second - first, kind="stable")
    ranked = Classes(best[order], n_lists + 1)
    best[order[ranked.ranks() >= np.maximum(ranked.sizes / 2, 5)[ranked.codes]]] = n_lists
    return Classes(best, n_lists + 1)
