"""Agreement between two groupings of the same rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._io.annotations import check_adata, obs_column
from ..._messages import warn

_MOST_GROUPS = 2000


@dataclass(frozen=True, eq=False)
class GroupComparison:
    """What :func:`compare_groups` returns.

    Attributes
    ----------
    ari
        The adjusted Rand index: 1 for the same grouping under any names, and near 0 for unrelated ones.
    nmi
        The mutual information over the mean of the two entropies, from 0 to 1.
    n_left_out
        The rows that lack a group in either column.
    table
        The number of rows in each pair of groups, with `key_a` down and `key_b` across.
    """

    ari: float
    nmi: float
    n_left_out: int
    table: pd.DataFrame


def compare_groups(adata: AnnData, key_a: str, key_b: str) -> GroupComparison:
    """Set one grouping beside another, such as a tree's leaves beside a known classification.

    Parameters
    ----------
    adata
        Patients or cells.
    key_a, key_b
        Two columns of `obs`. Rows with a gap in either are left out, with a warning that counts them.

    Returns
    -------
    A :class:`GroupComparison`, with `table`, `ari` and `nmi`. Nothing is written.
    """
    comparison = cross_tabulate(adata, key_a, key_b)
    if comparison.n_left_out:
        warn(f"Rows left out for a gap in `obs[{key_a!r}]` or `obs[{key_b!r}]`: {comparison.n_left_out:,}.")
    return comparison


def cross_tabulate(adata: AnnData, key_a: str, key_b: str, most_groups: int = _MOST_GROUPS) -> GroupComparison:
    """Compare without a warning, for callers that show the count themselves."""
    from sklearn import metrics

    check_adata(adata)
    a, b = _groups(adata, key_a, "key_a", most_groups), _groups(adata, key_b, "key_b", most_groups)
    in_both = a.notna() & b.notna()
    if not in_both.any():
        raise ValueError(f"No row has a group in both `obs[{key_a!r}]` and `obs[{key_b!r}]`. Pass other columns.")
    a, b = a[in_both].remove_unused_categories(), b[in_both].remove_unused_categories()
    table = pd.DataFrame(
        metrics.cluster.contingency_matrix(a.codes, b.codes), a.categories.rename(key_a), b.categories.rename(key_b)
    )
    return GroupComparison(
        float(metrics.adjusted_rand_score(a.codes, b.codes)),
        float(metrics.normalized_mutual_info_score(a.codes, b.codes)),
        int(np.count_nonzero(~in_both)),
        table,
    )


def _groups(adata: AnnData, key: str, argument: str, most_groups: int) -> pd.Categorical:
    groups = pd.Categorical(obs_column(adata, key, argument)).remove_unused_categories()
    if len(groups.categories) > most_groups:
        raise ValueError(
            f"`obs[{key!r}]` has {len(groups.categories):,} different values, and at most {most_groups:,} fit in "
            f"this table. Pass a column of groups as `{argument}`; `pandas.qcut` makes one from a measurement."
        )
    return groups
