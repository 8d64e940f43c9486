"""From probabilities to the label that a user gets: the finest that can be trusted, or "Unknown" and the reason."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._data.classes import Classes
from .label_tree import LabelTree

REASONS = ("novel", "ambiguous", "shallow")
MIN_CONFIDENCE = 0.25
LEVEL_CONFIDENCE = 0.75

_SHALLOW_SHARE, _SHALLOW_GENES = 0.25, (4, 100)


@dataclass(frozen=True)
class Assignment:
    """For each cell: its likeliest type, the level of its label, its confidence, and any reason to withhold it.

    `best` is -1 for a cell with no markers. `reasons` are positions in `REASONS`, or -1 for a cell with a label.
    """

    best: np.ndarray
    levels: np.ndarray
    confidence: np.ndarray
    reasons: np.ndarray

    @property
    def is_known(self) -> np.ndarray:
        return self.reasons < 0


def are_shallow(n_genes: np.ndarray, typical_genes: float) -> np.ndarray:
    """Mark the nearly empty cells: those with a handful of genes, or with few, and few for the genes measured."""
    return n_genes < np.clip(_SHALLOW_SHARE * typical_genes, *_SHALLOW_GENES)


def trusted_levels(
    probabilities: np.ndarray, label_tree: LabelTree, level_confidence: float
) -> tuple[np.ndarray, np.ndarray]:
    """Go down the likeliest type's labels while their probability holds, and return that level and probability."""
    best = probabilities.argmax(axis=1)
    levels, confidence = np.zeros(len(best), dtype=np.int64), np.empty(len(best), dtype=np.float32)
    for level, labels in enumerate(label_tree.paths.T):
        names, groups = np.unique(labels, return_inverse=True)
        sums = probabilities if len(names) == len(labels) else Classes(groups, len(names)).sums(probabilities.T).T
        own = sums[np.arange(len(best)), best if sums is probabilities else groups[best]]
        holds = ((own >= level_confidence) & (labels != "")[best]) | (level == 0)
        levels[holds], confidence[holds] = level, np.minimum(own[holds], 1)
    return levels, confidence


def assign(
    probabilities: np.ndarray,
    label_tree: LabelTree,
    *,
    is_empty: np.ndarray,
    is_shallow: np.ndarray,
    is_novel: np.ndarray,
    min_confidence: float,
    level_confidence: float,
) -> Assignment:
    """Give each cell its likeliest type, and decide how much of that may be its label."""
    levels, confidence = trusted_levels(probabilities, label_tree, level_confidence)
    confidence[is_empty] = 0
    # The confidence of a nearly empty cell rests on a count or two.
    least = np.where(is_shallow, np.sqrt(min_confidence), min_confidence)
    # Who gives several levels would rather have no label than a wrong one.
    is_unknown = is_empty | is_novel | (confidence < np.maximum(least, level_confidence * (label_tree.n_levels > 1)))
    # A nearly empty cell looks both new and ambiguous, and neither is why it has no label.
    causes = [~is_unknown, is_empty | is_shallow, is_novel]
    reasons = np.select(causes, [-1, REASONS.index("shallow"), REASONS.index("novel")], REASONS.index("ambiguous"))
    return Assignment(np.where(is_empty, -1, probabilities.argmax(axis=1)), levels, confidence, reasons)
