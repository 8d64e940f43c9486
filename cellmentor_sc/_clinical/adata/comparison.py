"""Two groupings of the same rows against each other."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd
from anndata import AnnData

from ..._data.access import check_adata, obs_column
from ..._data.obs import group_name
from ..._messages import counted
from .columns import groups_to_test, outside_note, report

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
        The rows that lack a group in either column, or are outside the tree whose leaves it has.
    table
        The number of rows in each pair of groups, with `key_a` down and `key_b` across.
    """

    ari: float
    nmi: float
    n_left_out: int
    table: pd.DataFrame


def cross_tabulate(
    adata: AnnData, key_a: str, key_b: str, most_groups: int = _MOST_GROUPS, *, quiet: bool = False
) -> tuple[GroupComparison, list[str]]:
    """Return the comparison, and tell of the rows that it leaves out. A `quiet` caller shows those notes itself."""
    from sklearn import metrics

    check_adata(adata)
    a, outside_a = groups_to_test(adata, key_a, "key_a", most_groups)
    b, outside_b = groups_to_test(adata, key_b, "key_b", most_groups)
    in_both = a.notna() & b.notna()
    if not in_both.any():
        raise ValueError(f"No row has a group in both `obs[{key_a!r}]` and `obs[{key_b!r}]`. Pass other columns.")
    a, b = a[in_both].remove_unused_categories(), b[in_both].remove_unused_categories()
    table = pd.DataFrame(
        metrics.cluster.contingency_matrix(a.codes, b.codes), _as_given(adata, key_a, a), _as_given(adata, key_b, b)
    )
    ari, nmi = metrics.adjusted_rand_score(a.codes, b.codes), metrics.normalized_mutual_info_score(a.codes, b.codes)
    n_left_out, n_outside = int((~in_both).sum()), int((outside_a | outside_b).sum())
    missing = [f"{counted(n_left_out - n_outside, 'row')} with a missing value left out."] * (n_left_out > n_outside)
    if not quiet:
        report(missing, outside_note(n_outside))
    return GroupComparison(float(ari), float(nmi), n_left_out, table), missing + outside_note(n_outside)


def _as_given(adata: AnnData, key: str, groups: pd.Categorical) -> pd.Index:
    """Return the names of the groups, with numbers as numbers, so that a table is looked up as `obs` is."""
    given = {group_name(value): value for value in obs_column(adata, key, "key").unique() if not isinstance(value, str)}
    return pd.Index([given.get(name, name) for name in groups.categories], name=key)
