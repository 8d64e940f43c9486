"""What a tree keeps of its first cohort, and checks of whether other rows are its own, on its scale, or unlike it.

No check of the scale may fail for another mix of subtypes alone.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import sparse
from scipy.stats import chi2

from ..._data.privacy import FEWEST_POOLED
from ..pca import Components, ProbabilisticPCA, fit_ppca, optimism
from ..rows import Rows
from ..scaling import LEVELS, LogChange, Scaling
from .groups import Groups, find_groups, fit_groups
from .mixture import Mixture, fit_mixture

MOST_FEATURES = 500
# Tukey's fence, on logs: this many interquartile ranges above the upper quartile, and at least this many times it.
_FENCE = 1.5
_FALSE_ALARMS = 1e-4
# The covariances depend on each other, so no more than this many count.
_MOST_DEGREES = 100
FEWEST_TO_COMPARE = 10
# In noise SDs, and as the log of a ratio. Single subtypes of the first cohort's own platform reach 0.35 and 0.3.
_OFFSET, _GAIN = 0.5, 0.35
# The squared log of a ratio of spreads is about this, over the number of rows, by chance in genes with heavy tails.
_GAIN_BY_CHANCE = 6
# A mean this many standard errors from zero was put there.
_CENTRED = 0.2
BASES = {2.0: "log2", np.e: "log", 10.0: "log10"}
_PSEUDOCOUNTS = (0.5, 0.25, 0.1, 0.01, 0.001)
_ROUNDING = 0.1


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


def shifted(rows: Rows, measured: np.ndarray, cohort: FirstCohort) -> str | None:
    """Say how each gene's level or spread differs from the first cohort's. A few rows that are outside have no say."""
    members = np.flatnonzero(~cohort.outside(rows, measured))
    if 2 * len(members) < len(rows.batches):
        return f"{1 - len(members) / len(rows.batches):.0%} of them are unlike any of the first cohort"
    if (offset := _offset(rows, members, measured, cohort)) > _OFFSET:
        return f"their genes are shifted by {offset:.1f} noise SDs in a way that no subtype explains"

    features = some_features(measured)
    values, groups = rows.columns(members, features), cohort.groups.keep(features)
    shares = np.bincount(groups.nearest(values), minlength=len(groups.shares)) / len(members)
    found, expected = (
        np.abs(each - np.median(each, axis=0)).mean(axis=0) + np.sqrt(cohort.ppca.noise) / 10
        for each in (values, groups.quantiles(LEVELS, shares).T)
    )
    gain = np.mean(np.log(found / expected) ** 2) - _GAIN_BY_CHANCE * _chance(members, cohort)
    if gain > _GAIN**2 and cohort.mixture is not None:
        return f"the spreads of their genes are off by a factor of {np.exp(np.sqrt(gain)):.1f}"
    return None


def are_strangers(rows: Rows, measured: np.ndarray, cohort: FirstCohort, noisiness: float, on_genes: bool) -> bool:
    """Tell whether rows are unlike the first cohort together, so that any of them is inside only by chance."""
    members, n_rows = np.flatnonzero(~cohort.outside(rows, measured, noisiness)), len(rows.batches)
    if n_rows - len(members) >= max(n_rows / 2, 2):
        return True
    is_comparable = on_genes and cohort.groups.are_bulk and len(members) > 1
    return is_comparable and _offset(rows, members, measured, cohort) > _OFFSET


def _offset(rows: Rows, members: np.ndarray, measured: np.ndarray, cohort: FirstCohort) -> float:
    """Subtypes differ along the cohort's patterns. A platform, or another tissue, also moves each gene by itself."""
    by_chance = _chance(members, cohort) * cohort.ppca.distances(rows, measured)[members].mean()
    return float(np.sqrt(max(cohort.ppca.unexplained(rows.means(members), measured) - by_chance, 0)))


def _chance(members: np.ndarray, cohort: FirstCohort) -> float:
    return 1 / len(members) + 1 / (FEWEST_POOLED * int(cohort.groups.knots.shape[1]))


def is_centred(logs: sparse.csr_matrix, measured: np.ndarray) -> bool:
    """Tell whether most genes were centred on these very rows, so that their values depend on their mix."""
    values = np.nan_to_num(logs[:, some_features(measured)].toarray())
    near = values.std(axis=0) * _CENTRED / np.sqrt(len(values))
    has_both_signs = (values.min(axis=0) < 0) & (values.max(axis=0) > 0)
    return any(
        np.mean(has_both_signs & (np.abs(centre(values, axis=0)) < near)) > 0.75 for centre in (np.mean, np.median)
    )


def other_log(
    logs: sparse.csr_matrix, measured: np.ndarray, cohort: FirstCohort, batch: int, known: tuple[bool, bool]
) -> LogChange | None:
    """Find the change of log that brings the rows nearest to the first cohort.

    `known` marks the sides, the rows' and the cohort's, that are log1p because it was taken here.
    """
    if all(known) or (not any(known) and logs.shape[0] < FEWEST_TO_COMPARE):
        return None
    some, scaling = logs[:: max(logs.shape[0] // FEWEST_TO_COMPARE, 1)], cohort.scaling.of_batch(batch)
    floors = cohort.groups.knots.min(axis=1) * scaling.spread + scaling.centre
    # Z-scores and ratios, in which every gene goes below zero, are no log of a level.
    if floors.max() <= 0 and floors.min() < -_ROUNDING:
        return None
    lowest = np.nanmin(logs.data, initial=0), floors.min()
    sides = [[(np.e, 1.0)] if is_known else _possible(low) for is_known, low in zip(known, lowest, strict=True)]

    def distance(change: LogChange) -> float:
        rows = change.scaled(some, measured, scaling)
        centre = Rows.of_one_batch(sparse.csr_matrix((1, logs.shape[1])), rows.means(rows.everyone))
        # In the unit of the rows' own logs, or the base that shrinks them most would be favoured.
        return float(cohort.ppca.distances(centre, measured)[0] / np.divide(*np.log(change.bases)) ** 2)

    best = min((LogChange(*np.transpose(pair)) for pair in product(*sides)), key=distance, default=None)
    return best if best and (np.ptp(best.bases) or np.ptp(best.pseudocounts)) else None


def _possible(lowest: float) -> list[tuple[float, float]]:
    """No log lies below that of its pseudocount, and only a pseudocount under 1 gives a reason to suspect one."""
    if lowest > -_ROUNDING:
        return [(base, 1.0) for base in BASES]
    return [(base, count) for base, count in product(BASES, _PSEUDOCOUNTS) if count <= base ** (lowest + _ROUNDING)]
