"""The genes that speak for and against the label of a group of cells.

Genes are compared by their shares of a cell's counts, which unlike mean log values do not change with its depth.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._data.classes import Classes
from .._nmf.normalisation import TOTAL
from .profiles import Profiles

KINDS = ("supports", "missing", "unexpected")

# Added to both shares of a fold change: half a count in 10,000, and a few counts in all the cells of the smaller side.
_PSEUDO_SHARE, _PSEUDO_COUNTS = 0.5 / TOTAL, 3.0
# In log2. Two close types may have no gene that differs much, while two studies always have.
_SUPPORTS_FROM, _MARKER_FROM, _DIFFERS_FROM = 0.5, 1.0, 1.5
_LEAST_DETECTION, _FEWEST_CELLS = 0.15, 3
_CLEARLY_MORE = 1.1
_BASELINE_QUANTILE = 0.25
_FEWEST_BROAD_GENES = 50
# In the background, against a known group that expresses the gene: "no shift", and an Unknown group.
_PRIOR_WEIGHT, _UNKNOWN_WEIGHT = 0.4, 0.25


@dataclass(frozen=True)
class Expression:
    """Groups x genes, as in `Profiles`. `sizes` counts the cells in which each gene was measured."""

    sizes: np.ndarray
    means: np.ndarray
    detection: np.ndarray
    shares: np.ndarray

    @classmethod
    def of_mixtures(cls, profiles: Profiles, weights: np.ndarray) -> Expression:
        """Mix the reference's types by `weights`, which is groups x types."""
        weights = (weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)).astype(np.float32)
        sizes = np.broadcast_to((weights @ profiles.sizes)[:, None], (len(weights), len(profiles.priority)))
        return cls(sizes, weights @ profiles.means, weights @ profiles.detection, weights @ profiles.shares)

    @property
    def n_values(self) -> np.ndarray:
        """The values above zero in each group, which are at most its counts."""
        return np.asarray((self.sizes * self.detection).sum(axis=1))


def gene_scores(
    query: Expression, own: Expression, rival: Expression, profiles: Profiles, labels: np.ndarray, is_known: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield kinds x genes for each group. A gene scores above zero for one kind at most.

    `own` and `rival` are what the reference has for each group's label and its runner-up.
    """
    counts = np.maximum(np.minimum(query.n_values, own.n_values), 1)
    floors = (_PSEUDO_SHARE + _PSEUDO_COUNTS / counts).astype(np.float32)[:, None]
    baseline = np.quantile(profiles.shares, _BASELINE_QUANTILE, axis=0, method="lower")
    is_measured = query.sizes > 0
    shares = query.shares / _size_factors(query.shares, own.shares, is_measured & (baseline > _PSEUDO_SHARE))
    changes = _log_fold(shares, own.shares, floors)
    # A gene that is silent on both sides says nothing of how well a platform captures it.
    higher = np.maximum(shares, own.shares)
    weights = is_measured * higher / (higher + floors) * np.where(is_known, 1, _UNKNOWN_WEIGHT)[:, None]
    background = _Background(changes, weights, Classes.of(labels))

    for group, (change, floor, detection) in enumerate(zip(changes, floors, query.detection, strict=True)):
        is_shown = (detection >= _LEAST_DETECTION) & (detection * query.sizes[group] > _FEWEST_CELLS - 0.5)
        lead = _log_fold(own.shares[group], rival.shares[group], floor) * rival.shares[group].any()
        is_marker = _log_fold(own.shares[group], baseline, floor) >= _MARKER_FROM
        may_support = is_shown & (lead >= _SUPPORTS_FROM)
        may_lack = is_measured[group] & is_marker & (own.detection[group] >= _LEAST_DETECTION)
        # A few cells can make up most of a share, so the typical cell must agree.
        may_lack &= (change <= -_DIFFERS_FROM) & (_CLEARLY_MORE * query.means[group] < own.means[group])
        may_exceed = is_shown & (change >= _DIFFERS_FROM) & (query.means[group] > _CLEARLY_MORE * own.means[group])
        # The background only ever excuses, so that the values that a user sees bear out each row.
        particular = change - background.of(group, may_support | may_lack | may_exceed)
        excess, lack = np.minimum(change, particular), -np.maximum(change, particular)
        reached = lead + np.minimum(excess, 0)
        scores = np.array(
            [
                (may_support & (reached >= np.maximum(lead / 2, _SUPPORTS_FROM))) * reached * detection,
                (may_lack & (lack >= _DIFFERS_FROM)) * lack * own.detection[group],
                (may_exceed & (excess >= _DIFFERS_FROM)) * excess * detection,
            ]
        )
        yield scores * (np.arange(len(KINDS))[:, None] == scores.argmax(axis=0))


class _Background:
    """The fold change that a gene has in the groups with other labels: that of the platform or the condition.

    Groups with one label count as one, so that the many clusters of a tumour do not excuse each other.
    """

    def __init__(self, changes: np.ndarray, weights: np.ndarray, labels: Classes) -> None:
        self._labels = labels.codes
        self._changes = labels.sums(changes * weights) / np.maximum(labels.sums(weights), 1e-30)
        self._weights = np.array([weights[groups].max(axis=0) for groups in labels.members()])

    def of(self, group: int, genes: np.ndarray) -> np.ndarray:
        """Return the weighted median over the other labels for a mask of genes, and zero for the rest."""
        changes, weights = self._changes[:, genes], self._weights[:, genes]
        changes[self._labels[group]], weights[self._labels[group]] = 0, _PRIOR_WEIGHT
        order = np.argsort(changes, axis=0)
        below = np.take_along_axis(weights, order, axis=0).cumsum(axis=0)
        columns, medians = np.arange(order.shape[1]), np.zeros(len(genes))
        medians[genes] = changes[order[(below < below[-1] / 2).sum(axis=0), columns], columns]
        return medians


def _log_fold(shares: np.ndarray, others: np.ndarray, floor: np.ndarray) -> np.ndarray:
    return np.log2((shares + floor) / (others + floor))


def _size_factors(shares: np.ndarray, expected: np.ndarray, is_broad: np.ndarray) -> np.ndarray:
    """Return each group's median ratio on the genes that all types have. One hormone can halve every other share."""
    factors = np.ones((len(shares), 1), dtype=np.float32)
    for group, genes in enumerate(is_broad & (expected > 0)):
        # In a nearly empty group, the median is that of a count or none.
        if genes.sum() >= _FEWEST_BROAD_GENES and np.mean(shares[group, genes] > 0) > 0.9:
            factors[group] = np.median(shares[group, genes] / expected[group, genes])
    return factors
