"""One or more nested columns of labels, coarse to fine, as the types that a model tells apart."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from anndata import AnnData

from ..._data.obs import MOST_TYPES, Labels, read_labels
from ..._messages import quoted
from ..label_tree import LabelTree

MOST_LEVELS = 8


@dataclass(frozen=True)
class Hierarchy:
    """The finest labels that any cell has, each as a row of a label tree.

    `codes` gives each cell's row, or -1. A row is a type unless another goes on below it.
    """

    levels: np.ndarray
    label_tree: LabelTree
    codes: np.ndarray

    @classmethod
    def flat(cls, level: str, labels: Labels) -> Hierarchy:
        """Return one level of labels that stand in no column."""
        return cls(np.array([level], dtype=object), LabelTree(labels.names[:, None]), labels.codes)

    @property
    def names(self) -> np.ndarray:
        return self.label_tree.finest

    @property
    def is_type(self) -> np.ndarray:
        return self.label_tree.below.sum(axis=1) == 1

    def only(self, cells: np.ndarray) -> Hierarchy:
        """Take the labels off all other cells, and drop the rows that are then unused."""
        kept = Labels(np.arange(len(self.label_tree.paths)), self.codes).only(cells)
        return Hierarchy(self.levels, self.label_tree.subset(kept.names), kept.codes)


def read_hierarchy(adata: AnnData, label_key: str | Sequence[str]) -> Hierarchy:
    """Read the columns, and refuse them unless each label lies within one label of the column before it."""
    keys = list(label_key) if isinstance(label_key, list | tuple) else [label_key]
    if not 1 <= len(keys) <= MOST_LEVELS or len(set(map(str, keys))) < len(keys):
        raise ValueError(f"`label_key={label_key!r}` must name 1 to {MOST_LEVELS} different columns, coarse to fine.")
    columns = [read_labels(adata, key) for key in keys]  # type: ignore[arg-type]
    codes = np.column_stack([column.codes for column in columns])
    for level in reversed(range(1, len(keys))):
        parents = _parents(codes[:, level], codes[:, level - 1], columns[level], columns[level - 1], keys[level - 1 :])
        has_finer = codes[:, level] >= 0
        codes[has_finer, level - 1] = parents[codes[has_finer, level]]
    is_labelled = codes[:, 0] >= 0
    paths, rows = np.unique(codes[is_labelled], axis=0, return_inverse=True) if len(keys) > 1 else _flat(columns[0])
    names = np.column_stack([np.append(column.names, "")[own] for column, own in zip(columns, paths.T, strict=True)])
    cell_rows = np.full(adata.n_obs, -1)
    cell_rows[is_labelled] = rows.ravel()
    hierarchy = Hierarchy(np.array(keys, dtype=object), LabelTree(names), cell_rows)
    names, counts = np.unique(hierarchy.names[hierarchy.is_type], return_counts=True)
    if (counts > 1).any():
        raise ValueError(f"{quoted(names[counts > 1])} would name two types, at different levels. Rename one of them.")
    if len(names) > MOST_TYPES:
        raise ValueError(f"{quoted(keys)} make {len(names):,} types, and the limit is {MOST_TYPES}. Merge some.")
    return hierarchy


def _flat(labels: Labels) -> tuple[np.ndarray, np.ndarray]:
    return np.arange(len(labels.names))[:, None], labels.codes[labels.codes >= 0]


def _parents(fine: np.ndarray, coarse: np.ndarray, finer: Labels, coarser: Labels, keys: list) -> np.ndarray:
    """Return the one coarse label of each fine one."""
    table, has_both = np.zeros((len(finer.names), len(coarser.names)), dtype=bool), (fine >= 0) & (coarse >= 0)
    table[fine[has_both], coarse[has_both]] = True
    if len(strays := np.flatnonzero(table.sum(axis=1) != 1)):
        found = "; ".join(f"{finer.names[at]!r} is under {quoted(coarser.names[table[at]])}" for at in strays[:5])
        raise ValueError(
            f"The labels of `obs[{keys[1]!r}]` are not nested in those of `obs[{keys[0]!r}]`: {found}"
            f"{f'; and {len(strays) - 5:,} more' if len(strays) > 5 else ''}. "
            "Give the columns from coarse to fine, with each fine label under one coarse label."
        )
    return table.argmax(axis=1) if len(table) else np.empty(0, dtype=int)
