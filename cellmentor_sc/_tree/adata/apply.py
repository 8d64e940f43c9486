"""Placing other rows in a tree: deciding on each batch's calibration, writing the leaves, and saying so."""

from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
from anndata import AnnData
from scipy import sparse

from ..._arguments import AnyValues, one_of
from ..._data import entries, slots
from ..._data.access import check_adata, check_writable
from ..._data.entries import StoredModel
from ..._data.obs import Labels
from ..._messages import counted, inform, quoted, warn
from ..._runtime import threads
from ..calibration.cohort import are_own_rows, are_strangers
from ..calibration.policy import Calibration, CannotTellError, CohortFacts, Decision, ScalingName, decide
from ..routing import margins_of, place
from ..rows import Rows
from ..tree import Split, Step, Tree
from .application import encode_reading
from .batches import as_stored, checked_batches, known_batches, sample_batches
from .columns import Where, check_measured, params_for
from .first_cohort import have_same_names, mixes_by_column
from .format import TREE_FORMAT, StoredTree
from .leaves import Placement, check_key_free, leaf_colors, write_leaves
from .reader import Reading, read_new

_WAYS_OUT = (
    " If they are of the first cohort's tissue, pass as `calibrate_on=` a broad cohort that was measured as they were, "
    "or the column of `obs` that they were selected by, such as ER status, if both cohorts have it."
)
_LEAVES_NAMED = 12


def apply(
    new: AnnData,
    tree: AnnData | StoredModel,
    scaling: ScalingName | None,
    calibrate_on: AnnData | str | None,
    batch_key: str | None,
    values: AnyValues | None,
    where: Where,
    key: str | None,
    key_added: str | None,
    n_jobs: int | None,
    *,
    copy: bool,
) -> AnnData | None:
    check_writable(new, copy=copy, argument="new")
    scaling = scaling if scaling is None else one_of("scaling", scaling, get_args(ScalingName))
    if scaling == "same_mix" and isinstance(calibrate_on, str):
        raise ValueError(f"`scaling='same_mix'` and `calibrate_on={calibrate_on!r}` each give a mix. Leave one out.")
    found = entries.find(tree, entries.TREE, key)
    content, key_added = TREE_FORMAT.decode(found.content), found.key if key_added is None else key_added
    check_key_free(new, key_added)
    uns, space, other = _own_tree(new, key_added, content), content.space, None
    params = params_for(new, space.params, where)
    with threads(1):
        if calibrate_on is not None and not isinstance(calibrate_on, str):
            check_adata(calibrate_on, "calibrate_on")
            if batch_key is not None:
                raise ValueError("`calibrate_on=` gives one calibration, and `batch_key=` several. Leave one out.")
            theirs, other = read_new(calibrate_on, space, params_for(calibrate_on, space.params, where), values, n_jobs)
            values = other.scale.values
            params = params if space.size_factors else replace(params, normalize=bool(theirs.normalize))
        elif batch_key is None and space.params.batch_key in list(new.obs.columns):
            batch_key = space.params.batch_key
        batches = checked_batches(new, batch_key, len(space.features))
        params, reading = read_new(new, space, params, values, n_jobs)
        reading.report(new)
        mixes = mixes_by_column(new, tree, found.key, calibrate_on, batches) if isinstance(calibrate_on, str) else None
        decisions, is_own = _decide(reading, batches, other, content, scaling, mixes, n_jobs)
        placer = _Placer(reading, decisions, content)
        blocks = reading.columns.map_stored(placer, batches.codes, n_jobs=n_jobs, task="Placing rows")
        leaves, certainty, outside = map(np.concatenate, zip(*blocks, strict=True))

    ways = [decision.calibration for decision in decisions]
    measured, shares = np.all([way.measured for way in ways], axis=0), _leaf_shares(content.tree, leaves)
    is_own = is_own or have_same_names(new, tree, found.key, content.tree, leaves)
    _report_coverage(content, measured, reading.to_logs.measured)
    _report_decisions(decisions, batches, scaling, is_of_others=other is not None)
    _report_leaves(shares, outside, scaling, is_own=is_own)
    uns[slots.application(key_added)] = {
        "tree_id": space.id,
        "scaling": min(decision.scaling for decision in decisions),
        "values": reading.scale.values,
        "shares": shares,
        "coverage": float(measured.mean()),
        "missing_features": space.features[~measured],
        "share_outside": float(outside.mean()),
        "is_first_cohort": is_own,
        "tree": TREE_FORMAT.encode(content),
        **encode_reading(replace(params, values=reading.scale.values, batch_key=batch_key), batches.names, ways),
    }
    colors = leaf_colors(tree, found.key, content.tree, content.tree)
    return write_leaves(new, key_added, content, Placement(leaves, certainty, outside), colors, uns, copy=copy)


def _decide(
    reading: Reading,
    batches: Labels,
    other: Reading | None,
    content: StoredTree,
    scaling: ScalingName | None,
    mixes: np.ndarray | None,
    n_jobs: int | None,
) -> tuple[list[Decision], bool]:
    """Decide for each batch, by its own rows or by the `other` cohort, and tell whether the rows are the tree's own."""
    space = content.space
    pairs = zip(sample_batches(reading, batches.codes, n_jobs), known_batches(batches.names, space), strict=True)
    samples = [as_stored(sample, reading, space, int(batch)) for sample, batch in pairs]
    as_they_are = Rows.joined([way.scaled(logs, space.scaling) for logs, way in samples])
    is_own = are_own_rows(as_they_are, np.all([way.measured for _, way in samples], axis=0), space.ppca)

    def decided(logs: sparse.csr_matrix, stored: Calibration, read: Reading, rows: str, batch: int) -> Decision:
        check_measured(stored.measured, space.features, rows)
        is_open = space.params.on_genes and not space.is_of_counts
        sides = (read.to_logs.goes_linear, space.params.values == "linear") if is_open else None
        shares = None if mixes is None else mixes[batch]
        known = CohortFacts(scaling, shares, sides, space.params.on_genes, read.was_scaled_since(space), is_own)
        try:
            return decide(logs, stored, space, content.tree, known)
        except CannotTellError as obstacle:
            can_help = space.params.on_genes and space.mixture is not None and mixes is None and other is None
            raise ValueError(f"The tree cannot place {rows}. {obstacle}{_WAYS_OUT * can_help}") from None

    if other is None:
        names = [f"the batch {name!r}" if name else "these rows" for name in batches.names]
        return [decided(*samples[batch], reading, name, batch) for batch, name in enumerate(names)], is_own
    (sample,), ((own_logs, own),) = sample_batches(other, np.zeros(len(other.statistics), dtype=int), n_jobs), samples
    logs, stored = as_stored(sample, other, space, -1)
    check_measured(own.measured, space.features, "these rows")
    stored = replace(stored, measured=stored.measured & own.measured)
    decision = decided(logs, stored, other, "the rows of `calibrate_on`", 0)
    way = replace(decision.calibration, total=own.total)
    rows = way.scaled(own_logs, space.scaling)
    if scaling is None and (share := space.ppca.outside(rows, way.measured, way.noisiness).mean()) > 0.5:
        raise ValueError(
            f"{share:.0%} of the rows of `new` lie outside the first cohort's range when they are treated as those of "
            "`calibrate_on`. Pass a cohort that was processed as they were."
        )
    # A calibration pulls every gene into the first cohort's range, also those of another tissue.
    is_judged = space.params.on_genes and space.groups.are_bulk and scaling != "stored"
    is_unlike = decision.is_unlike or (is_judged and are_strangers(rows, way.measured, space, way.noisiness, True))
    return [replace(decision, calibration=way, is_unlike=is_unlike)], is_own


@dataclass(frozen=True)
class _Placer:
    """Gives the leaves and certainties of one block of rows, and marks those that are unlike the first cohort."""

    reading: Reading
    decisions: list[Decision]
    content: StoredTree

    def __call__(self, block: sparse.csr_matrix, batches: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        space, tree, n_rows = self.content.space, self.content.tree, len(batches)
        leaves, certainty, outside = np.empty(n_rows, dtype=int), np.empty(n_rows), np.empty(n_rows, dtype=bool)
        for batch in np.unique(batches):
            way, members = self.decisions[batch].calibration, np.flatnonzero(batches == batch)
            logs = self.reading.to_logs.at(way.total)(block if len(members) == n_rows else block[members])
            rows = way.scaled(logs, space.scaling)
            leaves[members], certainty[members] = place(tree, margins_of(rows, way.measured, space.ppca), len(members))
            outside[members] = space.outside(rows, way.measured, way.noisiness) | self.decisions[batch].is_unlike
        # Far from every line is not sure, if it is also far from every patient.
        return leaves, certainty * ~outside, outside


def _own_tree(new: AnnData, key: str, applied: StoredTree) -> dict[str, Any]:
    """Return the change to `uns` that keeps a tree of `new` in step with the leaves that are about to be written."""
    if key not in new.uns:
        return {}
    own = TREE_FORMAT.decode(entries.find(new, entries.TREE, key).content)
    same_space = own.space.id == applied.space.id
    steps, others = ([_outline(step) for step in tree.steps] for tree in (own.tree, applied.tree))
    if steps and not (same_space and steps == others[: len(steps)]):
        raise ValueError(
            f"`new` has another tree in `uns[{key!r}]`, whose leaves would be overwritten. "
            f"Pass another `key_added=`, or remove that tree with `del new.uns[{key!r}]`."
        )
    return {key: TREE_FORMAT.encode(applied) if same_space else None}


def _outline(step: Step) -> object:
    if not isinstance(step, Split):
        return step
    return step.node, step.names, step.divider.weights.tobytes(), step.divider.threshold


def _leaf_shares(tree: Tree, placed: np.ndarray) -> dict[str, np.ndarray]:
    """Return each leaf with its share of the `placed` rows, and of the first cohort."""
    leaves = tree.root.leaves()
    here = np.bincount(placed, minlength=1 + max(leaf.id for leaf in leaves))[[leaf.id for leaf in leaves]]
    names = np.array([leaf.name for leaf in leaves], dtype=object)
    return {"leaf": names, "here": here / len(placed), "first_cohort": tree.first_shares()}


def _report_decisions(
    decisions: list[Decision], batches: Labels, asked: ScalingName | None, *, is_of_others: bool
) -> None:
    """Say how each batch was scaled. It is a warning if that was not as `asked`."""
    said: dict[tuple[str, bool], list[str]] = {}
    for name, decision in zip(batches.names, decisions, strict=True):
        said.setdefault((decision.words, asked not in {None, decision.scaling}), []).append(name)
    for (words, is_doubtful), names in said.items():
        rows = "the rows of `calibrate_on`" if is_of_others else f"the rows of {quoted(names)}" if names[0] else None
        (warn if is_doubtful else inform)(f"Checked {rows or counted(len(batches.codes), 'row')}. {words}")


def _report_leaves(
    shares: dict[str, np.ndarray], outside: np.ndarray, asked: ScalingName | None, *, is_own: bool
) -> None:
    named = [f"{name} {here:.0%} ({first:.0%})" for name, here, first in zip(*shares.values(), strict=True)]
    listed = ", ".join(named[:_LEAVES_NAMED]) + " and so on" * (len(named) > _LEAVES_NAMED)
    own = " Most of these rows are the first cohort's, so they validate nothing." * is_own
    inform(f"Leaves, with the first cohort's shares in brackets: {listed}.{own}")
    if outside.any():
        (warn if outside.mean() > 0.5 and not is_own and asked != "stored" else inform)(
            f"Unlike any of the first cohort: {outside.sum():,} of {counted(len(outside), 'row')}. They are marked as "
            "outside, and their leaves say nothing."
        )


def _report_coverage(content: StoredTree, measured: np.ndarray, present: np.ndarray) -> None:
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
