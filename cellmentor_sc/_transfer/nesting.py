"""From links between pairs of types to one tree for all studies. Types are numbered through, study after study."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from .matching import Overlap


class Nesting:
    """Which types lie within which. Two that lie within each other are the same.

    `holders` is types x studies: the type of that study that holds this one, or -1. A study's types share no cell, so
    there cannot be two.
    """

    def __init__(self, studies: np.ndarray) -> None:
        self.studies, types = studies, np.arange(len(studies))
        self.holders = np.full((len(studies), studies.max() + 1), -1)
        self.holders[types, studies] = types

    def holds(self, outer: int, inner: int) -> bool:
        return bool(self.holders[inner, self.studies[outer]] == outer)

    def put(self, inner: int, outer: int) -> tuple[int, int] | None:
        """Put one type within another, or else return the two types of one study that would then overlap."""
        parts = self.holders[:, self.studies[inner]] == inner
        old, new = self.holders[parts], self.holders[outer]
        for part, study in np.argwhere((old >= 0) & (new >= 0) & (old != new)):
            return old[part, study], new[study]
        self.holders[parts] = np.maximum(old, new)
        return None

    def paths(self) -> list[list[int]]:
        """Return the groups that hold each type, from the widest to its own. A group goes by its first type."""
        within = self.holders[:, self.studies] == np.arange(len(self.studies))
        # No tree has room for two wide types that share a part, unless they are one group.
        while (crossed := ((graph := sparse.csr_matrix(within)).T @ graph).toarray() & ~within & ~within.T).any():
            within = np.isfinite(csgraph.shortest_path(sparse.csr_matrix(within | crossed), unweighted=True))
        groups, widths = (within & within.T).argmax(axis=1), within.sum(axis=0)
        return [sorted(set(groups[row].tolist()), key=lambda group: -widths[group]) for row in within]


def nest(studies: np.ndarray, overlaps: Mapping[tuple[int, int], Overlap]) -> Nesting:
    """Put each type within the one that most of its cells pick, unless that contradicts better supported links."""
    shares = {}
    for (first, second), overlap in overlaps.items():
        shares[first, second], shares[second, first] = [(share, overlap.score) for share in overlap.shares]
    partners, picks = [{at} for at in range(len(studies))], {}
    for inner, outer in sorted(shares, key=shares.__getitem__):
        partners[inner].add(outer)
        picks[inner, studies[outer]] = inner, outer

    def support(pair: tuple[int, int]) -> tuple[float, float]:
        # What overlaps a part, in any study, must overlap the whole.
        return len(partners[pair[0]] & partners[pair[1]]) / len(partners[pair[0]]), shares[pair][1]

    nesting, ranked = Nesting(studies), sorted(picks.values(), key=support, reverse=True)
    # A part is taken for the whole if nothing speaks against it.
    for inner, outer in [pair for pair in ranked if nesting.put(*pair) is None]:
        nesting.put(outer, inner)
    return nesting
