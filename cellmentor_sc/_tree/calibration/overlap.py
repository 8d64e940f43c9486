"""Telling a tree's own rows from others, by summaries of the whole cohort alone."""

from __future__ import annotations

import numpy as np
from scipy.stats import chi2

from ..ppca import ProbabilisticPCA
from ..rows import Rows
from .cohort import some_features

_FALSE_ALARMS = 1e-4
# The covariances depend on each other, so no more than this many count.
_MOST_DEGREES = 100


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
