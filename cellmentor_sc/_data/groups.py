"""A column of `obs` as groups of cells, with their colours."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from anndata import AnnData

from .classes import Classes
from .colors import category_colors
from .obs import MOST_TYPES, check_has_groups, read_groups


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
