"""The first cohort as a few groups, from which a cohort with any other mix of them can be foretold.

The groups come from k-means when the tree is started, so a calibration does not change as lines are drawn.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._data.privacy import FEWEST_POOLED, pooled_runs
from ..._runtime import row_slices
from ..rows import Rows

_MOST_KNOTS, _MOST_KNOTS_OF_MANY_FEATURES, _MANY_FEATURES = 40, 12, 2500
_MOST_GROUPS = 6
_ROWS_PER_GROUP = 20
_FEATURES_AT_ONCE = 1024


@dataclass(frozen=True)
class Groups:
    """Each feature's distribution in each group.

    `knots` is features x knots, each the mean of a run of sorted values of its group in `owners`.
    `detection` is groups x features: the share of values other than zero.
    """

    shares: np.ndarray
    detection: np.ndarray
    knots: np.ndarray
    owners: np.ndarray

    @property
    def means(self) -> np.ndarray:
        """Groups x features."""
        return np.array([self.knots[:, self.owners == group].mean(axis=1) for group in range(len(self.shares))])

    @property
    def variances(self) -> np.ndarray:
        """Groups x features."""
        return np.array([self.knots[:, self.owners == group].var(axis=1) for group in range(len(self.shares))])

    @property
    def are_bulk(self) -> bool:
        """Whether a row has a value for most features, as a single cell does not."""
        return bool(np.mean(self.shares @ self.detection) >= 0.5)

    def nearest(self, values: np.ndarray) -> np.ndarray:
        """Return the group of each dense row."""
        return np.asarray(np.argmax(values @ self.means.T - np.sum(self.means**2, axis=1) / 2, axis=1))

    def quantiles(self, levels: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Return features x levels: the quantiles of a cohort that has the groups in these `shares`."""
        # The floor keeps the steps of an absent group apart.
        weights = (np.maximum(shares, 1e-4) / np.bincount(self.owners))[self.owners]
        order = np.argsort(self.knots, axis=1, kind="stable")
        steps = weights[order] / weights.sum()
        heights, ordered = np.cumsum(steps, axis=1) - steps / 2, np.take_along_axis(self.knots, order, axis=1)
        # With the features laid end to end, one interpolation serves them all.
        starts = np.arange(len(heights))[:, None]
        wanted = np.clip(levels, heights[:, :1], heights[:, -1:])
        return np.interp(starts + wanted, (starts + heights).ravel(), ordered.ravel())

    def keep(self, features: np.ndarray) -> Groups:
        return Groups(self.shares, self.detection[:, features], self.knots[features], self.owners)


def find_groups(scores: np.ndarray) -> np.ndarray:
    """Return the number of each row's group, from its principal components."""
    # Loading scikit-learn takes a second, which `import cellmentor_sc` is spared.
    from sklearn.cluster import KMeans

    count = min(_MOST_GROUPS, len(scores) // _ROWS_PER_GROUP, len(np.unique(scores.round(3), axis=0)))
    if count < 2:
        return np.zeros(len(scores), dtype=int)
    distances = KMeans(count, n_init=10, random_state=0).fit(scores[np.argsort(scores[:, 0])]).transform(scores)
    is_large = np.bincount(distances.argmin(axis=1), minlength=count) >= FEWEST_POOLED
    return distances[:, is_large].argmin(axis=1)


def fit_groups(sample: Rows, labels: np.ndarray) -> Groups:
    """Sum up the distribution of every feature in every group."""
    sizes, n_features = np.bincount(labels), sample.stored.shape[1]
    counts = np.clip(
        sizes // FEWEST_POOLED, 1, _MOST_KNOTS if n_features <= _MANY_FEATURES else _MOST_KNOTS_OF_MANY_FEATURES
    )
    knots = np.empty((n_features, counts.sum()), dtype=np.float32)
    for part in row_slices(n_features, _FEATURES_AT_ONCE):
        values = sample.columns(sample.everyone, np.arange(n_features)[part]).T
        runs = [pooled_runs(np.sort(values[:, labels == group], axis=1), count) for group, count in enumerate(counts)]
        knots[part] = np.hstack(runs)
    detection = [sample.stored[labels == group].getnnz(axis=0) / size for group, size in enumerate(sizes)]
    return Groups(sizes / sizes.sum(), np.array(detection, np.float32), knots, np.repeat(np.arange(len(sizes)), counts))
