"""A tree retold as thresholds on single features, in the data's own units."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..._arguments import Seed, whole_number
from ..thresholds import Box, fit_boxes
from .format import FeatureSpace
from .open import OpenTree

_CANDIDATES_PER_SPLIT, _MOST_CANDIDATES = 25, 100
_MOST_RULES = 400


@dataclass(frozen=True)
class TreeRules:
    """Thresholds on single features that give nearly the same leaves as a tree.

    Attributes
    ----------
    rules
        A row for each rule: its `leaf`, the `rule` as text, the `n_rows` that meet it, and its `precision`,
        the share of those that are in that leaf. Every row of the data meets exactly one rule.
    conditions
        The same for programs: a row for each `rule` (its number), `feature`, `operator` and `threshold`.
    agreement
        The share of rows that get their own leaf from rules that were found without them, over five folds.
    unit
        What the thresholds are measured in.
    """

    rules: pd.DataFrame
    conditions: pd.DataFrame
    agreement: float
    unit: str

    def __repr__(self) -> str:
        lines = (f"{leaf}: {rule}" for leaf, rule in zip(self.rules["leaf"], self.rules["rule"], strict=True))
        summary = f"Thresholds are in {self.unit}. They agree with the tree on {self.agreement:.1%} of held-out rows."
        return "\n".join([*lines, summary])


def find_rules(opened: OpenTree, max_rules: int | None, rng: Seed) -> TreeRules:
    """Fit rules to the leaves, on the most important features of each split in turn."""
    root, space = opened.tree.root, opened.space
    if root.split is None:
        raise ValueError("The tree has no split to retell. Make one with `cms.tl.split_node` or `cms.tl.grow_tree`.")
    names = {leaf.id: leaf.name for leaf in root.leaves()}
    default = min(2 * len(names), _MOST_RULES)
    max_rules = default if max_rules is None else whole_number("max_rules", max_rules, least=2, most=_MOST_RULES)

    important = (node.split.important[:_CANDIDATES_PER_SPLIT] for node in root.walk() if node.split is not None)
    in_turn = (name for names in itertools.zip_longest(*important) for name in names if name is not None)
    features = opened.feature_positions(list(dict.fromkeys(in_turn))[:_MOST_CANDIDATES])
    features = features[np.argsort(space.features[features])]
    values = opened.rows.columns(opened.rows.everyone, features)
    seed = int(np.random.default_rng(rng).integers(2**31))
    boxes, held_out = fit_boxes(values, opened.leaves, int(max_rules), seed)
    boxes.sort(key=lambda box: (list(names).index(box.label), -box.holds(values).sum()))

    tests = [list(_conditions(box, features, space)) for box in boxes]
    hits = [opened.leaves[box.holds(values)] == box.label for box in boxes]
    rules = pd.DataFrame({"leaf": [names[box.label] for box in boxes]}).assign(
        rule=[" and ".join(f"{name} {sign} {value:.4g}" for name, sign, value in test) or "always" for test in tests],
        n_rows=[len(hit) for hit in hits],
        precision=[hit.mean() if len(hit) else np.nan for hit in hits],
    )
    rows = [(number, *condition) for number, test in enumerate(tests) for condition in test]
    conditions = pd.DataFrame(rows, columns=["rule", "feature", "operator", "threshold"])
    return TreeRules(rules, conditions, float(np.mean(held_out == opened.leaves)), _unit(space))


def _conditions(box: Box, features: np.ndarray, space: FeatureSpace) -> Iterator[tuple[str, str, float]]:
    was_logged_here = space.params.values == "linear" and not space.is_of_counts
    for column, bounds in box.bounds.items():
        for operator, bound in zip((">", "<="), bounds, strict=True):
            if np.isfinite(bound):
                value = float(bound * space.scaling.spread + space.scaling.centre[features[column]])
                yield space.features[features[column]], operator, float(np.expm1(value)) if was_logged_here else value


def _unit(space: FeatureSpace) -> str:
    factors = space.size_factors if space.is_of_counts else None
    unit = "the data's own units" if factors is None else f"log1p of counts per {factors.means.sum():,.0f}"
    return unit if space.batches is None else f"{unit}, with each batch moved to the common centre"
