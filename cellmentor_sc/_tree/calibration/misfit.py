"""Tests of whether some rows are on the first cohort's scale. None may fail for another mix of subtypes alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..._data.pooling import FEWEST_POOLED
from ..ppca import ProbabilisticPCA
from ..rows import Rows
from .groups import Groups

FEWEST_TO_COMPARE = 10
_MOST_FEATURES = 500
# In noise SDs. Single subtypes of the first cohort's own platform reach 0.3.
_SLIGHT_OFFSET, _LARGE_OFFSET = 0.4, 1.0
_RANGE_SLACK = 0.2
_SHARE_BEYOND = 0.05
_SURELY_SEEN = np.log(1e-3)
PADDED_SHARE = 0.02


@dataclass(frozen=True)
class Misfit:
    """Why some rows seem to be on another scale. A slight misfit moves few rows to another leaf."""

    reason: str
    is_slight: bool = False


def out_of_range(rows: Rows, measured: np.ndarray, ppca: ProbabilisticPCA) -> Misfit | None:
    """Test each row alone."""
    share = ppca.outside(rows, measured).mean()
    return Misfit(f"{share:.0%} of them lie outside the first cohort's range") if share > 0.5 else None


def shifted(rows: Rows, measured: np.ndarray, ppca: ProbabilisticPCA, groups: Groups) -> Misfit | None:
    """Test the rows as a cohort. A few that are outside the range have no say."""
    members = np.flatnonzero(~ppca.outside(rows, measured))
    if len(members) < FEWEST_TO_COMPARE:
        return None
    features, n_knots = _some(np.flatnonzero(measured)), groups.knots.shape[1]
    values, knots = rows.columns(members, features), groups.knots[features]
    beyond = np.mean((values < knots.min(axis=1) - _RANGE_SLACK) | (values > knots.max(axis=1) + _RANGE_SLACK))
    if beyond > _SHARE_BEYOND + 1.5 / n_knots:
        return Misfit(f"{beyond:.0%} of their values lie beyond their gene's range in the first cohort")
    # Subtypes differ along the cohort's patterns. A platform also moves each gene by itself.
    chance = ppca.distances(rows, measured)[members].mean() * (1 / len(members) + 1 / (FEWEST_POOLED * n_knots))
    offset = np.sqrt(max(ppca.unexplained(rows.means(members), measured) - chance, 0))
    if offset > _SLIGHT_OFFSET:
        reason = f"their genes are shifted by {offset:.1f} noise SDs in a way that no subtype explains"
        return Misfit(reason, is_slight=offset < _LARGE_OFFSET)
    return None


def is_centred(logs: sparse.csr_matrix, measured: np.ndarray) -> bool:
    """Tell whether each gene was centred on these very rows, so that their values depend on their mix."""
    if logs.shape[0] < FEWEST_TO_COMPARE:
        return False
    values = np.nan_to_num(logs[:, _some(np.flatnonzero(measured))].toarray())
    values = values[:, (values.min(axis=0) < 0) & (values.max(axis=0) > 0)]
    if 2 * values.shape[1] < min(measured.sum(), _MOST_FEATURES):
        return False
    near = values.std(axis=0) * 0.2 / np.sqrt(len(values))
    return any(np.mean(np.abs(centre(values, axis=0)) < near) > 0.8 for centre in (np.mean, np.median))


def repeats_cohort(rows: Rows, measured: np.ndarray, ppca: ProbabilisticPCA) -> bool:
    """Tell whether the rows have the first cohort's centre, and its spread along each of its patterns."""
    patterns = ppca.patterns[measured][:, np.linalg.norm(ppca.patterns[measured], axis=0) > 0]
    axes = np.zeros((len(measured), patterns.shape[1]))
    axes[measured] = patterns / np.linalg.norm(patterns, axis=0)
    expected = np.sum((patterns.T @ axes[measured]) ** 2, axis=0) + ppca.noise
    scores = rows.project(rows.everyone, axes) / np.sqrt(expected)
    return bool(np.all(np.abs(scores.mean(axis=0)) < 0.1) and np.all(np.abs(np.log(scores.std(axis=0) + 1e-9)) < 0.1))


def unmeasured(rows: Rows, is_zero: np.ndarray, measured: np.ndarray, n_rows: int, groups: Groups) -> np.ndarray:
    """Mark the features that are zero in all of `n_rows` because they were not measured. `rows` is a sample of those.

    A zero is evidence only if every group of the first cohort would have shown the gene. Where that proves that the
    data was padded, so is a zero of any gene that the groups which these rows resemble would have shown.
    """
    seen = measured & ~is_zero
    if not seen.any():
        return np.zeros_like(is_zero)
    # Shallow cells show fewer genes, and the rows of a cohort are not independent.
    depth = rows.stored.nnz / len(rows.batches) / max((groups.shares @ groups.detection)[seen].sum(), 1e-9)
    missed = np.log1p(-np.minimum(groups.detection, 0.9)) * n_rows * min(depth, 1) ** 2 / 2
    is_common = measured & (missed.max(axis=0) < _SURELY_SEEN)
    n_proven = np.count_nonzero(is_zero & is_common)
    if n_proven < max(2, PADDED_SHARE * is_common.sum()):
        return is_zero & is_common
    means = groups.means * seen
    nearest = np.argmax(rows.project(rows.everyone, means.T) - np.sum(means**2, axis=1) / 2, axis=1)
    shares = np.bincount(nearest, minlength=len(means)) / len(nearest)
    return is_zero & measured & (shares @ missed < np.log(n_proven / is_common.sum() / 10))


def _some(features: np.ndarray) -> np.ndarray:
    return features[:: len(features) // _MOST_FEATURES + 1]
