"""From the probabilities and the labels of cells to those of a cluster."""

from dataclasses import dataclass

import numpy as np

from .._data.classes import Classes
from .labels import LabelTree


@dataclass(frozen=True)
class Consensus:
    """For each cluster: its type, the level of its label, and the share of its cells that are Unknown.

    `votes` is clusters x types: the mean probabilities of its known cells, or of all if it is Unknown.
    """

    votes: np.ndarray
    best: np.ndarray
    levels: np.ndarray
    unknown_shares: np.ndarray

    @property
    def is_known(self) -> np.ndarray:
        return self.unknown_shares <= 0.5


def consensus(
    probabilities: np.ndarray, is_known: np.ndarray, clusters: Classes, label_tree: LabelTree, level_confidence: float
) -> Consensus:
    """Go down the labels with the most votes, for as long as they have `level_confidence` of them.

    The likeliest type is no guide: in a cluster of T cells of four kinds, that may be its few B cells.
    """
    unknown_shares = np.bincount(clusters.codes, ~is_known, clusters.count) / clusters.sizes
    has_vote = is_known | (unknown_shares > 0.5)[clusters.codes]
    votes = clusters.sums(probabilities, has_vote.astype(np.float32))
    votes /= np.maximum(votes.sum(axis=1, keepdims=True), 1e-30)
    is_left, levels = np.ones(votes.shape, dtype=bool), np.zeros(clusters.count, dtype=np.int64)
    for level in range(label_tree.n_levels):
        labels = Classes.of(label_tree.at(level))
        sums = np.where(is_left, labels.sums(votes.T).T[:, labels.codes], -1)
        best = sums.argmax(axis=1)
        is_left &= labels.codes == labels.codes[best, None]
        levels[(sums.max(axis=1) >= level_confidence) & (label_tree.paths[best, level] != "")] = level
    return Consensus(votes, best, levels, unknown_shares)


def rivals(found: Consensus, label_tree: LabelTree, levels: np.ndarray, calls: np.ndarray) -> np.ndarray:
    """Name each cluster's runner-up at its level: the other label with the most `calls`, or else the most votes.

    `calls` is clusters x types. Where a label holds every type, the name is "".
    """
    names = np.full(len(levels), "", dtype=object)
    for level in np.unique(levels):
        at, own = label_tree.at(level), levels == level
        labels = Classes.of(at)
        support = labels.sums((calls[own] + found.votes[own] / 2).T).T[:, labels.codes]
        support[labels.codes == labels.codes[found.best[own], None]] = -1
        names[own] = np.where(support.max(axis=1) < 0, "", at[support.argmax(axis=1)])
    return names
