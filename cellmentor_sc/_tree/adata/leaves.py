"""Writing a tree's leaves and their colours to an AnnData, and telling whoever shows that tree."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakSet

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.colors import to_hex

from ..._data import entries, slots
from ..._data.access import commit, in_memory, obs_column
from ..._data.colors import palette
from ..._data.entries import fingerprint_column
from ..._data.ownership import check_free
from ..tree import Tree
from .format import StoredTree


@dataclass(frozen=True)
class Placement:
    """The id of each row's leaf, its certainty and, for a new row, whether it is unlike all of the first cohort."""

    leaves: np.ndarray
    certainty: np.ndarray
    outside: np.ndarray | None = None


# The widgets that show a tree. Each hears of every change, by `tree_changed(adata, key)`.
watchers: WeakSet[Any] = WeakSet()


def check_key_free(adata: AnnData, key: str) -> None:
    """Refuse a `key_added` that would overwrite something of the user's own."""
    columns = [key, slots.certainty(key), slots.outside(key), slots.fingerprint(key)]
    is_a_tree = key in adata.uns or slots.application(key) in adata.uns
    check_free(adata, key, entries.TREE, obs=[] if is_a_tree else columns)


def leaf_colors(holder: object, key: str, saved: Tree, tree: Tree) -> dict[int, str]:
    """Colour the leaves of `tree`, keeping what the `holder` of its `saved` state has in `uns`."""
    leaves = tree.root.leaves()
    colors = dict(enumerate(palette(1 + max(leaf.color for leaf in leaves))))
    if isinstance(holder, AnnData) and key in holder.obs.columns:
        names = pd.Categorical(obs_column(holder, key, "key")).categories
        chosen = dict(zip(names, in_memory(holder.uns.get(slots.colors(key), ())), strict=False))
        colors |= {leaf.color: to_hex(chosen[leaf.name]) for leaf in saved.root.leaves() if leaf.name in chosen}
    return {leaf.id: colors[leaf.color] for leaf in leaves}


def write_leaves(
    adata: AnnData,
    key: str,
    content: StoredTree,
    placement: Placement,
    colors: dict[int, str],
    uns: dict[str, Any],
    *,
    copy: bool,
) -> AnnData | None:
    """Write each row's place, the leaves' colours and other entries of `uns`, all in one step.

    What an earlier `apply_tree` wrote goes, unless this is another.
    """
    leaves = content.tree.root.leaves()
    codes = pd.Index([leaf.id for leaf in leaves]).get_indexer(pd.Index(placement.leaves))
    obs: dict[str, Any] = {
        key: pd.Categorical.from_codes(codes, pd.Index([leaf.name for leaf in leaves])),
        slots.certainty(key): placement.certainty.astype(np.float32),
        **fingerprint_column(key, "tree", content.fingerprint, adata.n_obs),
    }
    if placement.outside is not None or slots.application(key) in adata.uns:
        obs[slots.outside(key)] = placement.outside
    in_order = np.array([colors[leaf.id] for leaf in leaves], dtype=object)
    result = commit(adata, copy=copy, obs=obs, uns={slots.application(key): None, **uns, slots.colors(key): in_order})
    for watcher in [] if copy else list(watchers):
        watcher.tree_changed(adata, key)
    return result
