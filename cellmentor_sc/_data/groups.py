"""Columns of `obs` as groups of rows: one by itself, and two against each other."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from .access import check_adata, obs_column
from .classes import Classes
from .colors import category_colors
from .obs import MOST_TYPES, check_has_groups, group_name, read_groups

_MOST_GROUPS = 2000


@dataclass(frozen=True)
class CellGroups:
    """The colour of each group that has cells, the cells that have a group, and the group of each of those."""

    colors: dict[str, str]
    has_group: np.ndarray
    classes: Classes


def cell_groups(adata: AnnData, groupby: str) -> CellGroups:
    """Read a column of `obs`, in which "Unknown" is a group like any other."""
    groups = read_groups(adata, groupby, "groupby", most=MOST_TYPES)
    check_has_groups(groups, groupby)
    colors = category_colors(adata, groupby, "groupby")
    return CellGroups(
        {name: colors[name] for name in groups.categories},
        groups.notna(),
        Classes(groups.codes[groups.notna()].astype(np.int64), len(groups.categories)),
    )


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


def cross_tabulate(adata: AnnData, key_a: str, key_b: str, most_groups: int = _MOST_GROUPS) -> GroupComparison:
    """Compare without a warning, for callers that show the count themselves."""
    from sklearn import metrics

    check_adata(adata)
    a, b = read_groups(adata, key_a, "key_a", most=most_groups), read_groups(adata, key_b, "key_b", most=most_groups)
    in_both = a.notna() & b.notna()
    if not in_both.any():
        raise ValueError(f"No row has a group in both `obs[{key_a!r}]` and `obs[{key_b!r}]`. Pass other columns.")
    a, b = a[in_both].remove_unused_categories(), b[in_both].remove_unused_categories()
    table = pd.DataFrame(
        metrics.cluster.contingency_matrix(a.codes, b.codes), _as_given(adata, key_a, a), _as_given(adata, key_b, b)
    )
    return GroupComparison(
        float(metrics.adjusted_rand_score(a.codes, b.codes)),
        float(metrics.normalized_mutual_info_score(a.codes, b.codes)),
        int(np.count_nonzero(~in_both)),
        table,
    )


def _as_given(adata: AnnData, key: str, groups: pd.Categorical) -> pd.Index:
    """Return the names of the groups, with numbers as numbers, so that a table is looked up as `obs` is."""
    given = {group_name(value): value for value in obs_column(adata, key, "key").unique() if not isinstance(value, str)}
    return pd.Index([given.get(name, name) for name in groups.categories], name=key)
