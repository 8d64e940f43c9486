"""Classes to colour the points of the PCA view by."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from .._data.access import obs_column
from .._data.colors import MISSING, category_colors
from .._data.obs import as_groups
from .._tree.adata.open import OpenTree

MOST_CLASSES = 200


@dataclass(frozen=True)
class Overlay:
    """The classes that occur among some rows, and the number of each row's class."""

    names: list[str]
    colors: list[str]
    codes: np.ndarray

    @property
    def sizes(self) -> list[int]:
        return np.bincount(self.codes, minlength=len(self.names)).tolist()

    def among(self, rows: np.ndarray) -> Overlay:
        return _occurring(self.names, self.colors, self.codes[rows])


def leaves_overlay(opened: OpenTree, members: np.ndarray) -> Overlay:
    leaves, colors = opened.tree.root.leaves(), opened.colors()
    codes = pd.Index([leaf.id for leaf in leaves]).get_indexer(pd.Index(opened.leaves[members]))
    return _occurring([leaf.name for leaf in leaves], [colors[leaf.id] for leaf in leaves], codes)


def classes_overlay(adata: AnnData, key: str, members: np.ndarray, argument: str = "color") -> Overlay:
    """Return the classes of some rows in a column of `obs`. Rows without one are grey."""
    values = as_groups(obs_column(adata, key, argument))
    if (n_classes := len(values.remove_unused_categories().categories)) > MOST_CLASSES:
        raise ValueError(
            f"`obs[{key!r}]` has {n_classes:,} different values, and at most {MOST_CLASSES} can be told apart by "
            f"colour. Pass a column of groups as `{argument}`."
        )
    colors, codes = category_colors(adata, key), values.codes[members].astype(int)
    return _occurring([*colors, "(missing)"], [*colors.values(), MISSING], np.where(codes < 0, len(colors), codes))


def _occurring(names: list[str], colors: list[str], codes: np.ndarray) -> Overlay:
    occurs = np.bincount(codes, minlength=len(names)) > 0
    used = np.flatnonzero(occurs)
    return Overlay([names[code] for code in used], [colors[code] for code in used], (np.cumsum(occurs) - 1)[codes])
