"""What `apply_tree` tells the user."""

from __future__ import annotations

import numpy as np

from ..._data.obs import Labels
from ..._messages import counted, inform, quoted, warn
from ..calibration.policy import Decision, ScalingName
from ..tree import Tree
from .format import StoredTree

_LEAVES_NAMED = 12


def leaf_shares(tree: Tree, placed: np.ndarray) -> dict[str, np.ndarray]:
    """Return each leaf with its share of the `placed` rows, and of the first cohort."""
    leaves = tree.root.leaves()
    here = np.bincount(placed, minlength=1 + max(leaf.id for leaf in leaves))[[leaf.id for leaf in leaves]]
    names = np.array([leaf.name for leaf in leaves], dtype=object)
    return {"leaf": names, "here": here / len(placed), "first_cohort": tree.first_shares()}


def report_decisions(
    decisions: list[Decision], batches: Labels, asked: ScalingName | None, *, is_of_others: bool
) -> None:
    """Say how each batch was scaled. It is a warning if that was not as `asked`."""
    said: dict[tuple[str, bool], list[str]] = {}
    for name, decision in zip(batches.names, decisions, strict=True):
        said.setdefault((decision.words, asked not in {None, decision.scaling}), []).append(name)
    for (words, is_doubtful), names in said.items():
        rows = "the rows of `calibrate_on`" if is_of_others else f"the rows of {quoted(names)}" if names[0] else None
        (warn if is_doubtful else inform)(f"Checked {rows or counted(len(batches.codes), 'row')}. {words}")


def report_leaves(
    shares: dict[str, np.ndarray], outside: np.ndarray, asked: ScalingName | None, *, is_own: bool
) -> None:
    """Give the leaves' shares, and count the rows that are outside."""
    named = [f"{name} {here:.0%} ({first:.0%})" for name, here, first in zip(*shares.values(), strict=True)]
    listed = ", ".join(named[:_LEAVES_NAMED]) + " and so on" * (len(named) > _LEAVES_NAMED)
    own = " Most of these rows are the first cohort's, so they validate nothing." * is_own
    inform(f"Leaves, with the first cohort's shares in brackets: {listed}.{own}")
    if outside.any():
        (warn if outside.mean() > 0.5 and not is_own and asked != "stored" else inform)(
            f"Unlike any of the first cohort: {outside.sum():,} of {counted(len(outside), 'row')}. They are marked as "
            "outside, and their leaves say nothing."
        )


def report_coverage(content: StoredTree, measured: np.ndarray, present: np.ndarray) -> None:
    """Name the features that are not `present` or were padded, and warn of the splits that rest on them."""
    if measured.all():
        return
    features, padded = content.space.features, present & ~measured
    found = f"{measured.sum():,} of the tree's {len(features):,} features were found"
    zeros = f" Those that are all zero or NaN because they were not measured count as missing: {padded.sum():,}."
    inform(f"{found}. The others are predicted from them: {quoted(features[~measured])}.{zeros * bool(padded.any())}")
    weak = [
        node.name
        for node in content.tree.root.walk()
        if node.split is not None and np.sum(node.split.divider.on_all_features(len(features))[0][measured] ** 2) < 0.5
    ]
    if weak:
        warn(f"{found}, and most of the weight of the splits of {quoted(weak)} is on the others. Those are unsure.")
