"""Checks of whether some rows are on the first cohort's scale. None may fail for another mix of subtypes alone."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from ..._data.pooling import FEWEST_POOLED
from ..rows import Rows
from ..scaling import LEVELS
from .cohort import FirstCohort, some_features

FEWEST_TO_COMPARE = 10
# In noise SDs, and as the log of a ratio. Single subtypes of the first cohort's own platform reach 0.35 and 0.3.
_OFFSET, _GAIN = 0.5, 0.35
# The squared log of a ratio of spreads is about this, over the number of rows, by chance in genes with heavy tails.
_GAIN_BY_CHANCE = 6
# A mean this many standard errors from zero was put there.
_CENTRED = 0.2


def shifted(rows: Rows, measured: np.ndarray, cohort: FirstCohort) -> str | None:
    """Say how each gene's level or spread differs from the first cohort's. A few rows that are outside have no say."""
    members, ppca = np.flatnonzero(~cohort.outside(rows, measured)), cohort.ppca
    if 2 * len(members) < len(rows.batches):
        return f"{1 - len(members) / len(rows.batches):.0%} of them are unlike any of the first cohort"
    # Subtypes differ along the cohort's patterns. A platform also moves each gene by itself.
    chance = 1 / len(members) + 1 / (FEWEST_POOLED * cohort.groups.knots.shape[1])
    offset = ppca.unexplained(rows.means(members), measured) - chance * ppca.distances(rows, measured)[members].mean()
    if offset > _OFFSET**2:
        return f"their genes are shifted by {np.sqrt(offset):.1f} noise SDs in a way that no subtype explains"

    features = some_features(measured)
    values, groups = rows.columns(members, features), cohort.groups.keep(features)
    shares = np.bincount(groups.nearest(values), minlength=len(groups.shares)) / len(members)
    found, expected = (
        np.abs(each - np.median(each, axis=0)).mean(axis=0) + np.sqrt(ppca.noise) / 10
        for each in (values, groups.quantiles(LEVELS, shares).T)
    )
    gain = np.mean(np.log(found / expected) ** 2) - _GAIN_BY_CHANCE * chance
    if gain > _GAIN**2 and cohort.mixture is not None:
        return f"the spreads of their genes are off by a factor of {np.exp(np.sqrt(gain)):.1f}"
    return None


def is_centred(logs: sparse.csr_matrix, measured: np.ndarray) -> bool:
    """Tell whether most genes were centred on these very rows, so that their values depend on their mix."""
    values = np.nan_to_num(logs[:, some_features(measured)].toarray())
    near = values.std(axis=0) * _CENTRED / np.sqrt(len(values))
    has_both_signs = (values.min(axis=0) < 0) & (values.max(axis=0) > 0)
    return any(
        np.mean(has_both_signs & (np.abs(centre(values, axis=0)) < near)) > 0.75 for centre in (np.mean, np.median)
    )
