"""From probabilities to the label that a user gets: the finest that can be trusted, or "Unknown" and the reason."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._data.classes import Classes
from .novelty import UNKNOWN_ABOVE

REASONS = ("novel", "ambiguous", "shallow")
MIN_CONFIDENCE = 0.25
LEVEL_CONFIDENCE = 0.75

_SHALLOW_SHARE, _SHALLOW_GENES = 0.25, (4, 100)
# The confidence of a nearly empty cell rests on a count or two, so it must reach this power of the usual limit.
_SHALLOW_POWER = 0.1


# Named arrays, each with a row for each cell.
PerCell = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class LabelTree:
    """`paths` is types x levels: each type's label at each level, with "" below the level at which it ends."""

    paths: np.ndarray

    @property
    def n_levels(self) -> int:
        return self.paths.shape[1]

    @cached_property
    def finest(self) -> np.ndarray:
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


@dataclass(frozen=True)
class Limits:
    """What a cell must meet to get a label."""

    novelty_threshold: float = UNKNOWN_ABOVE
    min_confidence: float = MIN_CONFIDENCE
    level_confidence: float = LEVEL_CONFIDENCE

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            is_number = isinstance(limit, int | float | np.number) and not np.isnan(limit)
            if name == "novelty_threshold" and not is_number:
                raise ValueError(f"`{name}={limit!r}` is no limit. Pass a number, or `np.inf` for none.")
            if name != "novelty_threshold" and not (is_number and 0 <= limit <= 1):
                raise ValueError(f"`{name}={limit!r}` must be a number from 0 to 1.")


def are_shallow(n_genes: np.ndarray, typical_genes: float) -> np.ndarray:
    """Mark the nearly empty cells: those with a handful of genes, or with few, and few for the genes measured."""
    return n_genes < np.clip(_SHALLOW_SHARE * typical_genes, *_SHALLOW_GENES)


def trusted_levels(
    probabilities: np.ndarray, label_tree: LabelTree, level_confidence: float
) -> tuple[np.ndarray, np.ndarray]:
    """Go down the likeliest type's labels while their probability holds, and return that level and probability."""
    best = probabilities.argmax(axis=1)
    levels, confidence = np.zeros(len(best), dtype=np.int16), np.empty(len(best), dtype=np.float32)
    for level, labels in enumerate(label_tree.paths.T):
        names, groups = np.unique(labels, return_inverse=True)
        sums = probabilities if len(names) == len(labels) else Classes(groups, len(names)).sums(probabilities.T).T
        own = sums[np.arange(len(best)), best if sums is probabilities else groups[best]]
        holds = ((own >= level_confidence) & (labels != "")[best]) | (level == 0)
        levels[holds], confidence[holds] = level, np.minimum(own[holds], 1)
    return levels, confidence


def assign(label_tree: LabelTree, limits: Limits, cells: PerCell, *, keep_probabilities: bool) -> PerCell:
    """Add each cell's likeliest type, the level of its label, its confidence, and any reason to withhold the label.

    `best` is -1 for a cell with no markers. `reasons` are positions in `REASONS`, or -1 for a cell with a label.
    """
    probabilities = cells["probabilities"] if keep_probabilities else cells.pop("probabilities")
    is_empty, is_shallow, is_vetoed = cells["is_empty"], cells["is_shallow"], cells.pop("is_vetoed")
    is_novel = (cells["novelty"] > limits.novelty_threshold) | (is_vetoed & (limits.novelty_threshold < np.inf))
    levels, confidence = trusted_levels(probabilities, label_tree, limits.level_confidence)
    confidence[is_empty] = 0
    least = np.where(is_shallow, limits.min_confidence**_SHALLOW_POWER, limits.min_confidence)
    # Who gives several levels would rather have no label than a wrong one.
    least = np.maximum(least, limits.level_confidence * (label_tree.n_levels > 1))
    # A nearly empty cell looks both new and ambiguous, and neither is why it has no label.
    causes = [~(is_empty | is_novel | (confidence < least)), is_empty | is_shallow, is_novel]
    reasons = np.select(causes, [-1, REASONS.index("shallow"), REASONS.index("novel")], REASONS.index("ambiguous"))
    best = np.where(is_empty, -1, probabilities.argmax(axis=1)).astype(np.int32)
    return cells | {"best": best, "levels": levels, "confidence": confidence, "reasons": reasons.astype(np.int8)}
