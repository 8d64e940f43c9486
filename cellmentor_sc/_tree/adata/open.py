"""A tree together with its own rows: what every call after `vis_split` starts from, and how each ends."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._data import entries, slots
from ..._data.access import check_adata, check_writable, in_memory, obs_column
from ..._data.entries import check_fingerprint
from ..._messages import quoted
from ..._runtime import thread_count, threads
from ..divider import Divider
from ..pca import Components, principal_components
from ..routing import below, carry_over, certainties, margins_of, route
from ..rows import Rows
from ..tree import Node, Step, Tree
from .batches import own_batches
from .cache import Loaded, cached
from .columns import find_columns
from .format import TREE_FORMAT, StoredTree
from .leaves import Placement, leaf_colors, write_leaves
from .reader import read_logs, start_reading
from .restarts import Restarts, in_force

FEWEST_ROWS = 3


class OpenTree:
    """The tree under `key`, and the rows of `adata` in it. Nothing is written until `save`."""

    def __init__(self, adata: AnnData, key: str, content: StoredTree, n_jobs: int | None = 1) -> None:
        self.adata, self.key, self.n_jobs = adata, key, thread_count(n_jobs)
        self.space, self.tree, self.survival = content.space, content.tree, content.survival
        # Where these rows have their values.
        self.params, self._saved = content.space.params, content.tree
        self._colors: dict[int, str] | None = None

    @classmethod
    def find(cls, adata: AnnData, key: str | None, n_jobs: int | None = 1) -> OpenTree:
        """Open the tree under `key`, or else the default or the only one. A call without `n_jobs=` uses one thread."""
        check_adata(adata)
        if not entries.stored_keys(adata, entries.TREE) and slots.application(key or slots.TREE) in adata.uns:
            raise KeyError(
                "These rows were placed by `cms.tl.apply_tree`, so the tree is not theirs to change. "
                "Pass the AnnData that the tree was made on, or start one here with `cms.tl.vis_split`."
            )
        found = entries.find(adata, entries.TREE, key)
        content = TREE_FORMAT.decode(found.content)
        if found.key in adata.obs.columns:
            check_fingerprint(adata, found.key, content.fingerprint)
        return cls(adata, found.key, content, n_jobs)

    @classmethod
    def to_change(cls, adata: AnnData, key: str | None, *, copy: bool, n_jobs: int | None = 1) -> OpenTree:
        """Open a tree, if `adata` could take a change to it."""
        check_writable(adata, copy=copy)
        return cls.find(adata, key, n_jobs)

    @cached_property
    def loaded(self) -> Loaded:
        """The scaled rows, and what was lately worked out from them."""
        columns, batches = find_columns(self.adata, self.space, self.space.params), own_batches(self.adata, self.space)

        def load() -> Loaded:
            reading = start_reading(self.adata, self.space, columns, n_jobs=self.n_jobs)
            measured = reading.to_logs.measured
            rows = self.space.scaling(read_logs(reading, self.n_jobs), measured, batches)
            if reading.was_scaled_since(self.space) or self.space.ppca.outside(rows, measured).mean() > 0.5:
                raise ValueError(
                    f"The values in `{columns.source.slot}` are no longer on the scale that the tree was started on. "
                    "Put the earlier values back, or start again with `cms.tl.vis_split`."
                )
            return Loaded(rows, measured)

        with threads(1):
            return cached(self.adata, columns, self.space.id, batches, load)

    @property
    def rows(self) -> Rows:
        return self.loaded.rows

    @cached_property
    def leaves(self) -> np.ndarray:
        """The id of each row's leaf: as `obs` has it, and by the rules where `obs` has none."""
        known = np.full(self.adata.n_obs, self.tree.root.id)
        if self.key in self.adata.obs.columns:
            labels = pd.Categorical(obs_column(self.adata, self.key, "key")).remove_unused_categories()
            ids = {leaf.name: leaf.id for leaf in self.tree.root.leaves()}
            if strangers := [name for name in labels.categories if name not in ids]:
                raise ValueError(
                    f"`obs[{self.key!r}]` holds {quoted(strangers)}, but the tree's leaves are {quoted(ids)}. "
                    f"Run `del adata.obs[{self.key!r}]` to have the rows placed again, and rename leaves with "
                    "`cms.tl.rename_node`."
                )
            known = np.array([*(ids[name] for name in labels.categories), self.tree.root.id])[labels.codes]
        return route(self.tree, self.margins, known)

    def members(self, node: Node) -> np.ndarray:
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

    def margins(self, divider: Divider, members: np.ndarray) -> np.ndarray:
        """Return the signed distances of some rows from a line, positive on its first side."""

        def compute() -> np.ndarray:
            with threads(1):
                return margins_of(self.rows, self.loaded.measured, self.space.ppca)(divider, members)

        rule = divider.features, divider.weights, divider.centre, np.array(divider.threshold)
        return self.loaded.remember(("margins", digest(*rule, members)), compute)

    def colors(self) -> dict[int, str]:
        """Return the colour of each leaf's id: the palette's, unless the user has put another in `uns`."""
        return self._colors or leaf_colors(self.adata, self.key, self._saved, self.tree)

    @cached_property
    def restarts(self) -> Restarts:
        """The trees that were under this key before, and those that `undo` has left."""
        return Restarts.of(self.adata, self.key)

    @property
    def can_undo(self) -> bool:
        """Whether there is a step, or a start, to take back."""
        return self.tree.position > 0 or bool(self.restarts.earlier)

    @property
    def can_redo(self) -> bool:
        """Whether a step, or a start, was taken back."""
        return self.tree.position < len(self.tree.steps) or bool(self.restarts.later)

    def take(self, step: Step) -> OpenTree:
        return self._changed(self.tree.after(step))

    def undone(self) -> OpenTree:
        """Take back the last step or, if there is none, the start."""
        if self.tree.position == 0 and self.can_undo:
            return self._across_start(back=True)
        return self._changed(self.tree.undone())

    def redone(self) -> OpenTree:
        """Make the last undone step, or start, again."""
        if self.tree.position == len(self.tree.steps) and self.can_redo:
            return self._across_start(back=False)
        return self._changed(self.tree.redone())

    def _changed(self, tree: Tree) -> OpenTree:
        """Move on to another state of the tree, and send the rows of any new split to its sides."""
        known = carry_over(self.leaves, self.tree, tree)
        if tree.steps is not self.tree.steps:
            self.restarts = Restarts(self.restarts.earlier)
        self.tree, self.leaves = tree, route(tree, self.margins, known)
        return self

    def _across_start(self, *, back: bool) -> OpenTree:
        """Open the tree that this one replaced, or the one that replaced it."""
        earlier, later, here = self.restarts.earlier, self.restarts.later, in_force(self.adata, self.key)
        kept = in_memory((earlier if back else later)[-1])
        content = TREE_FORMAT.decode(kept["tree"])
        if back:
            # As any new step does, the start ended what could be redone.
            content = replace(content, tree=Tree(content.tree.done, content.tree.position))
        other = OpenTree(self.adata, self.key, content, self.n_jobs)
        other.restarts = Restarts(earlier[:-1], (*later, here)) if back else Restarts((*earlier, here), later[:-1])
        other.leaves = route(other.tree, other.margins, np.full(self.adata.n_obs, other.tree.root.id))
        chosen = zip((leaf.id for leaf in other.tree.root.leaves()), kept["colors"], strict=False)
        other._colors = leaf_colors(None, self.key, other.tree, other.tree) | dict(chosen)
        return other

    def save(self, *, copy: bool) -> AnnData | None:
        """Write the tree and its two columns."""
        content = StoredTree(self.space, self.tree, self.survival)
        uns = {self.key: TREE_FORMAT.encode(content), slots.restarts(self.key): self.restarts.encode()}
        placement = Placement(self.leaves, certainties(self.tree, self.margins, self.leaves))
        return write_leaves(self.adata, self.key, content, placement, self.colors(), uns, copy=copy)


def digest(*arrays: np.ndarray) -> str:
    return hashlib.sha256(b"|".join(array.tobytes() for array in arrays)).hexdigest()[:16]


def pca_question(members: np.ndarray, features: np.ndarray) -> tuple[str, str]:
    return "pca", digest(members, features)
