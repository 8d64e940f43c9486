"""The groups of a projected query, each with the label that its cells agree on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._data import slots
from ..._data.access import Slots, obs_column
from ..._data.classes import Classes
from ..._data.colors import default_colors, stored_colors
from ..._data.obs import read_groups
from ..consensus import Consensus, consensus, rivals
from ..labels import trusted_levels
from .results import Projection, checked_probabilities, labels_or_unknown, read_projection


@dataclass(frozen=True)
class Clusters:
    """Each cell's group, and what the cells of each group say together."""

    groups: pd.Categorical
    consensus: Consensus
    projection: Projection

    @property
    def classes(self) -> Classes:
        """The group of each cell that has one."""
        return Classes(self.groups.codes[self.groups.notna()].astype(np.int64), len(self.groups.categories))

    @property
    def levels(self) -> np.ndarray:
        """The level of each group's label. An Unknown group goes down to its best match."""
        return np.where(self.consensus.is_known, self.consensus.levels, self.projection.label_tree.n_levels - 1)

    @property
    def matches(self) -> np.ndarray:
        """Each group's label, or its best match if it is Unknown."""
        return self.projection.label_tree.subset(self.consensus.best).at(self.levels)

    @property
    def has_counts(self) -> np.ndarray:
        return np.asarray(self.consensus.votes.any(axis=1))

    def votes_within(self, labels: np.ndarray) -> np.ndarray:
        """Return groups x types: the votes for the types that make up one label for each group, and zero elsewhere."""
        is_below = self.projection.label_tree.at(self.levels[:, None]) == labels[:, None]
        return np.asarray(is_below * (self.consensus.votes + 1e-12))

    def purities(self, adata: AnnData) -> np.ndarray:
        """Return the share of each group's cells that have its label, or a finer one below it."""
        names, counts = self._counts(adata, slots.label(self.projection.key))
        agreeing = (counts * self.projection.label_tree.are_within(names, self.matches).T).sum(axis=1)
        return np.where(self.consensus.is_known, agreeing / self.classes.sizes, self.consensus.unknown_shares)

    def lineages(self, adata: AnnData) -> np.ndarray:
        """Name the lineage that most of each group's cells have, or give it an empty text."""
        if slots.lineage(self.projection.key) not in adata.obs.columns:
            return np.full(self.classes.count, "", dtype=object)
        names, counts = self._counts(adata, slots.lineage(self.projection.key))
        return np.where(2 * counts.max(axis=1) > self.classes.sizes, names[counts.argmax(axis=1)], "")

    def _counts(self, adata: AnnData, column: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the values of a column, the last for a missing one, and the cells of each group that have each."""
        values = pd.Categorical(obs_column(adata, column, "key"))[self.groups.notna()]
        names = np.append(values.categories.to_numpy(dtype=object), "")
        return names, self.classes.table(Classes(values.codes.astype(np.int64) % len(names), len(names)))

    def rivals(self) -> np.ndarray:
        """Name the label that comes second to each of `matches`."""
        projection, grouped = self.projection, self.groups.notna()
        called = Classes(projection.probabilities.argmax(axis=1)[grouped], len(projection.classes))
        calls = self.classes.table(called, projection.is_known[grouped]) * self.consensus.is_known[:, None]
        return rivals(self.consensus, projection.label_tree, self.levels, calls)


def read_clusters(adata: AnnData, projection: Projection, groupby: str, *, most: float = np.inf) -> Clusters:
    """Read a column of `obs`, in which "Unknown" is a group like any other."""
    groups = read_groups(adata, groupby, "groupby", most=most)
    grouped = groups.notna()
    classes = Classes(groups.codes[grouped].astype(np.int64), len(groups.categories))
    probabilities, is_known = checked_probabilities(adata, projection)[grouped], projection.is_known[grouped]
    found = consensus(probabilities, is_known, classes, projection.label_tree, projection.level_confidence)
    return Clusters(groups, found, projection)


def cluster_label_slots(adata: AnnData, groupby: str, key: str | None, key_added: str | None) -> Slots:
    projection = read_projection(adata, key)
    column = slots.check_key(slots.cluster_label(projection.key) if key_added is None else key_added)
    clusters = read_clusters(adata, projection, groupby)
    found, codes, grouped = clusters.consensus, clusters.groups.codes, clusters.groups.notna()
    best, is_known = projection.probabilities.argmax(axis=1), projection.is_known.copy()
    levels, _ = trusted_levels(projection.probabilities, projection.label_tree, projection.level_confidence)
    for of_cells, of_clusters in ((best, found.best), (levels, found.levels), (is_known, found.is_known)):
        of_cells[grouped] = of_clusters[codes[grouped]]
    labels = labels_or_unknown(projection.label_tree, best, levels, is_known)
    colors = default_colors(labels.categories, stored_colors(adata, slots.label(projection.key)))
    return {"obs": {column: labels}, "uns": {slots.colors(column): colors}}
