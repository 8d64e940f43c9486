"""Setting new rows beside a tree's first cohort: whether they are its own, and their mix by a clinical column."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.stats.contingency import association

from ..._data import entries, slots
from ..._data.access import in_memory, obs_column
from ..._data.entries import StoredModel
from ..._data.obs import Labels, read_groups
from ..._messages import quoted
from ..calibration.cohort import some_features
from ..tree import Tree
from .open import OpenTree

# Cramér's V with the first cohort's groups. In breast cancer, ER status has about 0.7 and grade 0.5.
_LEAST_ASSOCIATION = 0.3


def is_first_cohort(adata: AnnData, column: str) -> bool:
    """Tell whether a column of `obs` has the leaves of a tree that was made on these rows, or on most of them."""
    record = adata.uns.get(slots.application(column))
    is_on_record = isinstance(record, Mapping) and bool(in_memory(record.get("is_first_cohort", False)))
    return is_on_record or column in entries.stored_keys(adata, entries.TREE)


def have_same_names(new: AnnData, first: AnnData | StoredModel, key: str, tree: Tree, leaves: np.ndarray) -> bool:
    """Tell whether most rows have the name and the leaf of one of the first cohort. Any study has a 'Sample 1'."""
    if not isinstance(first, AnnData) or key not in first.obs.columns:
        return False
    ours, theirs = (pd.Index(np.asarray(adata.obs_names, dtype=object)) for adata in (first, new))
    # A sample's barcode begins with its patient's.
    width = min(ours.str.len().max(), theirs.str.len().max())
    had = pd.Series(np.asarray(obs_column(first, key, "key")), ours.str[:width])
    had = had[~had.index.duplicated()].reindex(theirs.str[:width])
    names = pd.Series(leaves).map({leaf.id: leaf.name for leaf in tree.root.leaves()})
    chance = names.map(dict(zip((leaf.name for leaf in tree.root.leaves()), tree.first_shares(), strict=True))).mean()
    return bool(np.mean(names.to_numpy() == had.to_numpy()) > (1 + chance * had.notna().mean()) / 2)


def mixes_by_column(new: AnnData, first: AnnData | StoredModel, key: str, column: str, batches: Labels) -> np.ndarray:
    """Return batches x groups: the mix that the first cohort would have, with each batch's shares of the levels."""
    if not isinstance(first, AnnData) or column not in first.obs.columns:
        raise ValueError(
            f"`calibrate_on={column!r}` needs that column for the first cohort too. As the tree, pass the AnnData that "
            "it was made on, with the column under the same name in its `obs`."
        )
    opened = OpenTree.find(first, key)
    ours, theirs = (read_groups(adata, column, "calibrate_on") for adata in (first, new))
    if len(strangers := theirs.categories.difference(ours.categories)):
        raise ValueError(
            f"`obs[{column!r}]` has {quoted(strangers)} in `new`, and {quoted(ours.categories)} in the first cohort. "
            "Code it alike in both."
        )
    features, groups = some_features(opened.loaded.measured), opened.space.groups
    nearest = groups.keep(features).nearest(opened.rows.columns(opened.rows.everyone, features))
    table = pd.crosstab(ours, nearest)
    if min(table.shape) < 2 or association(table.to_numpy()) < _LEAST_ASSOCIATION:
        raise ValueError(
            f"In the first cohort, `obs[{column!r}]` says little about expression, so it cannot give a mix of "
            "subtypes. Pass a column that the subtypes differ in, or leave `calibrate_on=` out."
        )
    levels = pd.crosstab(batches.codes, theirs).reindex(range(len(batches.names)), fill_value=0)
    if (2 * levels.sum(axis=1) < np.bincount(batches.codes)).any():
        raise ValueError(f"`obs[{column!r}]` is missing in most rows of `new`, or of a batch. Pass another column.")
    within = table.div(table.sum(axis=1), axis=0).reindex(levels.columns, columns=range(len(groups.shares))).fillna(0)
    mixes = levels.to_numpy() @ within.to_numpy()
    return np.asarray(mixes / mixes.sum(axis=1, keepdims=True))
