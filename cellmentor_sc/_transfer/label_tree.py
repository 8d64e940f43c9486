"""Nested labels, coarse to fine."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class LabelTree:
    """`paths` is types x levels: each type's label at each level, with "" below the level at which it ends."""

    paths: np.ndarray

    @property
    def n_levels(self) -> int:
        return self.paths.shape[1]

    @cached_property
    def finest(self) -> np.ndarray:
        """Each type's own name."""
        return self.at(self.n_levels - 1)

    @property
    def below(self) -> np.ndarray:
        """Rows x rows: whether the second is the first or goes on below it."""
        return ((self.paths[:, None] == self.paths) | (self.paths[:, None] == "")).all(axis=2)

    def subset(self, types: np.ndarray) -> LabelTree:
        return LabelTree(self.paths[types])

    def at(self, level: int | np.ndarray) -> np.ndarray:
        """Return each type's label at a level, or its finest if it ends above. A column of levels gives a row each."""
        return self.paths[np.arange(len(self.paths)), np.minimum((self.paths != "").sum(axis=1) - 1, level)]

    def are_within(self, labels: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Mark labels x others: whether the first is the second, or a finer label below it."""
        places = {name: row[: level + 1] for row in self.paths.tolist() for level, name in enumerate(row) if name}
        rows = [np.isin(others, places.get(label, [label])) for label in labels]
        return np.array(rows, dtype=bool).reshape(len(labels), len(others))
