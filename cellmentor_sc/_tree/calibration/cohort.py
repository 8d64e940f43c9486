"""What a tree keeps of its first cohort, which rows are unlike it, and which are its own."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import chi2

from ..pca import Components
from ..ppca import ProbabilisticPCA, fit_ppca, optimism
from ..rows import Rows
from ..scaling import Scaling
from .groups import Groups, find_groups, fit_groups
from .mixture import Mixture, fit_mixture

MOST_FEATURES = 500
# Tukey's fence, on logs: this many interquartile ranges above the upper quartile, and at least this many times it.
_FENCE = 1.5
_FALSE_ALARMS = 1e-4
# The covariances depend on each other, so no more than this many count.
_MOST_DEGREES = 100


@dataclass(frozen=True)
class FirstCohort:
    """A cohort's scaling, its patterns and groups on that scale, and the `fence` around its usual rows."""

    scaling: Scaling
    ppca: ProbabilisticPCA
    groups: Groups
    mixture: Mixture | None
    fence: float

    def distances(self, rows: Rows, measured: np.ndarray) -> np.ndarray:
        """Return the lower of each row's squared distances, per feature, from the patterns and from a group."""
        features = some_features(measured)
        values, groups = rows.columns(rows.everyone, features), self.groups.keep(features)
        variances = groups.variances + self.ppca.noise / 10
        apart = [np.mean((values - mean) ** 2 / own, axis=1) for mean, own in zip(groups.means, variances, strict=True)]
        return np.min([self.ppca.distances(rows, measured), *apart], axis=0)

    def outside(self, rows: Rows, measured: np.ndarray, noisiness: float = 1) -> np.ndarray:
        """Mark the rows beyond the range or the fence, both widened by the `noisiness` of their platform."""
        is_beyond = self.ppca.outside(rows, measured, noisiness)
        if np.isinf(self.fence):
            return is_beyond
        return is_beyond | (self.distances(rows, measured) > self.fence * noisiness)


def fit_cohort(rows: Rows, root: Components, chosen: np.ndarray, scaling: Scaling, *, on_genes: bool) -> FirstCohort:
    """Sum up a cohort, from the PCA of all its rows and a `chosen` sample of them."""
    ppca, labels = fit_ppca(rows, root), find_groups(root.scores[chosen])
    sample = rows if len(chosen) == len(rows.batches) else rows.take(chosen)
    groups = fit_groups(sample, labels)
    cohort = FirstCohort(scaling, ppca, groups, fit_mixture(sample, labels, groups), np.inf)
    # Among cells and factors, the few rows that lie far out are a rare type.
    if not on_genes or not groups.are_bulk or cohort.mixture is None:
        return cohort
    lower, upper = np.quantile(cohort.distances(sample, np.ones(len(root.features), dtype=bool)), [0.25, 0.75])
    fence = upper * max((upper / max(lower, 1e-9)) ** _FENCE, _FENCE)
    return replace(cohort, fence=float(fence * optimism(len(rows.batches), ppca.patterns.shape[1])))


def some_features(measured: np.ndarray) -> np.ndarray:
    """Return the positions of as many measured features as a check needs."""
    return np.flatnonzero(measured)[:: measured.sum() // MOST_FEATURES + 1]


def are_own_rows(rows: Rows, measured: np.ndarray, ppca: ProbabilisticPCA) -> bool:
    """Tell whether most of the rows are among those that the patterns were fitted to, and are many of those.

    In a PCA's own rows, the scores have no covariance with the residuals. Other rows have at least that of chance.
    """
    lengths, features = np.linalg.norm(ppca.patterns, axis=0), some_features(measured)
    axes = ppca.patterns[:, lengths > 0] / lengths[lengths > 0]
    if not measured.all() or not axes.size:
        return False
    scores = rows.project(rows.everyone, axes)
    residuals = rows.columns(rows.everyone, features, float) - scores @ axes[features].T
    chance = (scores**2).T @ residuals**2
    ratio = np.mean((scores.T @ residuals) ** 2 / np.maximum(chance, 1e-12))
    # Each of a few rows has one score and one residual, which says nothing.
    degrees = min(axes.shape[1] * (len(axes) - axes.shape[1]) / 2, len(scores) / 2, _MOST_DEGREES)
    return bool(chance.max() > 1e-6 and ratio < chi2.ppf(_FALSE_ALARMS, degrees) / degrees)
