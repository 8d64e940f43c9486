"""Columns of `obs` as groups of rows: one by itself, and two against each other."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from .._nmf.classes import Classes
from .access import check_adata, obs_column
from .colors import categories, category_colors
from .labels import MOST_TYPES

_MOST_GROUPS = 2000


@dataclass(frozen=True)
class CellGroups:
    """The colour of each group that has cells, the cells that have a group, and the group of each of those."""

    colors: dict[str, str]
    has_group: np.ndarray
    classes: Classes


def cell_groups(adata: AnnData, groupby: str) -> CellGroups:
    """Read a column of `obs`, in which "Unknown" is a group like any other."""
    groups = categories(adata, groupby, "groupby")
    codes = groups.codes[groups.notna()]
    in_use = np.bincount(codes, minlength=len(groups.categories)) > 0
    if not 0 < in_use.sum() <= MOST_TYPES:
        raise ValueError(
            f"`obs[{groupby!r}]` has {in_use.sum():,} different values, and this plot takes 1 to {MOST_TYPES}. "
            "Pass a column of cell types or clusters as `groupby`."
        )
    colors = category_colors(adata, groupby, "groupby")
    return CellGroups(
        {name: colors[name] for name in groups.categories[in_use]},
        groups.notna(),
        Classes((np.cumsum(in_use) - 1)[codes], int(in_use.sum())),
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
