"""A tree together with its own rows: what every call after `vis_split` starts from, and how each ends."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._messages import quoted
from ..._runtime import thread_count, threads
from ..._tree.divider import Divider
from ..._tree.pca import Components, principal_components
from ..._tree.routing import NOWHERE, Placement, below, carry_over, place
from ..._tree.rows import Rows
from ..._tree.tree import Node, Tree
from .. import slots
from ..access import check_adata, check_writable, obs_column
from ..stored import entries
from .cache import Loaded, cached
from .columns import find_columns
from .format import TREE_FORMAT, StoredTree
from .leaves import leaf_colors, write_leaves
from .reader import read_scaled, start_reading

FEWEST_ROWS = 3


class OpenTree:
    """The tree under `key`, and the rows of `adata` in it. `change` works on this object alone, until `save`."""

    def __init__(self, adata: AnnData, key: str, content: StoredTree, n_jobs: int | None = 1) -> None:
        self.adata, self.key, self.n_jobs = adata, key, thread_count(n_jobs)
        self.space, self.tree, self.survival = content.space, content.tree, content.survival
        self._saved = content.tree

    @classmethod
    def find(cls, adata: AnnData, key: str | None, n_jobs: int | None = 1) -> OpenTree:
        """Open the tree under `key`, or else the default or the only one. A call without `n_jobs=` uses one thread."""
        check_adata(adata)
        if not entries.stored_keys(adata, entries.TREE) and slots.application(key or slots.TREE) in adata.uns:
            raise KeyError(
                "These rows were placed by `cms.tl.apply_tree`, and hold its leaves but not the tree. "
                "Pass the AnnData that the tree was made on, or start one here with `cms.tl.vis_split`."
            )
        found = entries.find(adata, entries.TREE, key)
        return cls(adata, found.key, TREE_FORMAT.decode(found.content), n_jobs)

    @classmethod
    def to_change(cls, adata: AnnData, key: str | None, *, copy: bool, n_jobs: int | None = 1) -> OpenTree:
        """Open a tree, if `adata` could take a change to it."""
        check_writable(adata, copy=copy)
        return cls.find(adata, key, n_jobs)

    @cached_property
    def loaded(self) -> Loaded:
        """The scaled rows, and what was lately worked out from them."""
        columns = find_columns(self.adata, self.space, self.space.params)

        def load() -> Loaded:
            reading = start_reading(self.adata, self.space, columns, n_jobs=self.n_jobs)
            rows, measured = read_scaled(reading, self.space, self.n_jobs), reading.to_logs.measured
            if reading.was_scaled_since(self.space) or self.space.ppca.outside(rows, measured).mean() > 0.5:
                raise ValueError(
                    f"The values in `{columns.source.slot}` are no longer on the scale that the tree was started on. "
                    "Put the earlier values back, or start again with `cms.tl.vis_split`."
                )
            return Loaded(rows, measured)

        with threads(1):
            return cached(self.adata, columns, self.space.id, load)

    @property
    def rows(self) -> Rows:
        """The scaled rows."""
        return self.loaded.rows

    @cached_property
    def leaves(self) -> np.ndarray:
        """The id of each row's leaf: as `obs` has it, and by the rules where `obs` has none."""
        known = np.full(self.adata.n_obs, NOWHERE)
        if self.key in self.adata.obs.columns:
            labels = pd.Categorical(obs_column(self.adata, self.key, "key")).remove_unused_categories()
            ids = {leaf.name: leaf.id for leaf in self.tree.root.leaves()}
            if strangers := [name for name in labels.categories if name not in ids]:
                raise ValueError(
                    f"`obs[{self.key!r}]` holds {quoted(strangers)}, but the tree's leaves are {quoted(ids)}. "
                    f"Run `del adata.obs[{self.key!r}]` to have the rows placed again, and rename leaves with "
                    "`cms.tl.rename_node`."
                )
            known = np.array([*(ids[name] for name in labels.categories), NOWHERE])[labels.codes]
        return self._place(known).leaves if (known == NOWHERE).any() else known

    def members(self, node: Node) -> np.ndarray:
        """Return the positions of a node's rows."""
        return np.flatnonzero(below(node, self.leaves))

    @cached_property
    def feature_index(self) -> pd.Index:
        """The features' names, to look positions up in."""
        return pd.Index(self.space.features, dtype=object)

    def feature_positions(self, features: Sequence[str] | str | None) -> np.ndarray:
        """Return the sorted positions of the features that the user named, or of all."""
        if features is None:
            return np.arange(len(self.space.features))
        names = np.array([features] if isinstance(features, str) else list(features), dtype=object)
        positions = self.feature_index.get_indexer(pd.Index(names, dtype=object))
        if (positions < 0).any():
            raise KeyError(
                f"The tree has no feature {quoted(names[positions < 0])}. "
                f"Its {len(self.space.features):,} features are named like {quoted(self.space.features[:3])}."
            )
        if len(positions) == 0:
            raise ValueError("`features` is empty. Name some, or leave it out.")
        return np.unique(positions)

    def pca(self, node: Node, features: Sequence[str] | None = None) -> Components:
        """Return the PCA of a node's rows."""
        members, positions = self.members(node), self.feature_positions(features)
        if len(positions) < 2:
            raise ValueError("A PCA plot needs at least two features. Name more, or leave `features=` out.")
        if len(members) < FEWEST_ROWS:
            raise ValueError(
                f"{node.name!r} holds {len(members)} rows, and a PCA plot needs {FEWEST_ROWS}. Choose a larger node."
            )

        def compute() -> Components:
            names, count = self.space.features[positions], self.space.params.n_comps
            with threads(1):
                return principal_components(self.rows, members, positions, names, count)

        return self.loaded.remember(pca_question(members, positions), compute)

    def margins(self, divider: Divider) -> np.ndarray:
        """Return every row's signed distance from a line, positive on its first side."""
        weights, offset = divider.on_all_features(len(self.space.features))

        def compute() -> np.ndarray:
            usable = self.space.ppca.without_missing(weights, self.loaded.measured)
            return self.rows.project(self.rows.everyone, usable)

        return self.loaded.remember(("margins", digest(weights)), compute) - offset

    def colors(self) -> dict[int, str]:
        """Return the colour of each leaf's id: the palette's, unless the user has put another in `uns`."""
        return leaf_colors(self.adata, self.key, self._saved, self.tree)

    def change(self, tree: Tree) -> None:
        """Move on to another state of the tree, and send the rows of any new split to its sides."""
        known = carry_over(self.leaves, self.tree, tree)
        self.tree = tree
        self.leaves = self._place(known).leaves

    def save(self, *, copy: bool) -> AnnData | None:
        """Write the tree and its two columns."""
        entry = TREE_FORMAT.encode(StoredTree(self.space, self.tree, self.survival))
        uns = {self.key: entry, slots.application(self.key): None}
        return write_leaves(self.adata, self.key, self.tree, self._place(self.leaves), self.colors(), uns, copy=copy)

    def _place(self, known: np.ndarray) -> Placement:
        return place(self.tree, lambda split, members: self.margins(split.divider)[members], known)


def digest(*arrays: np.ndarray) -> str:
    """Return a short hash of some numeric arrays."""
    return hashlib.sha256(b"|".join(array.tobytes() for array in arrays)).hexdigest()[:16]


def pca_question(members: np.ndarray, features: np.ndarray) -> tuple[str, str]:
    """Return the name under which a PCA is remembered."""
    return "pca", digest(members, features)
