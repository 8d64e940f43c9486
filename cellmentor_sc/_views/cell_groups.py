"""The groups of cells that a plot has a row or a column for."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from anndata import AnnData

from .._io.labels import MOST_TYPES
from .._nmf.classes import Classes
from .colors import categories, category_colors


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
