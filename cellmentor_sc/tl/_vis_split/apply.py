"""Placing other rows in a tree."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
from anndata import AnnData
from scipy import sparse

from ..._arguments import one_of
from ..._data import entries, slots
from ..._data.access import check_adata, check_writable
from ..._data.entries import StoredModel
from ..._data.matrix.scale import AnyValues
from ..._data.obs import Labels
from ..._docs import shared_parameters
from ..._messages import counted, inform, quoted, warn
from ..._runtime import threads
from ..._tree.adata.application import Calibration, encode_reading
from ..._tree.adata.batches import checked_batches, known_batches
from ..._tree.adata.calibrate import CannotTellError, Decision, ScalingName, decide, ways_out
from ..._tree.adata.columns import check_measured, find_columns, params_for
from ..._tree.adata.format import TREE_FORMAT, Params, StoredTree
from ..._tree.adata.leaves import Placement, check_key_free, leaf_colors, write_leaves
from ..._tree.adata.reader import Reading, start_reading
from ..._tree.adata.sample import as_stored, sample_batches
from ..._tree.routing import margins_of, place
from ..._tree.tree import Split, Tree

_LEAVES_NAMED = 12


@shared_parameters
def apply_tree(
    new: AnnData,
    tree: AnnData | StoredModel,
    *,
    scaling: ScalingName | None = None,
    calibrate_on: AnnData | None = None,
    batch_key: str | None = None,
    values: AnyValues | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    use_rep: str | None = None,
    key: str | None = None,
    key_added: str | None = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Send other patients or cells down a tree.

    Rows from another platform are calibrated first, without assuming the first cohort's mix of subtypes. It is an
    error if the data cannot tell that mix from a shift of the platform.

    Genes are matched by name, and those that are missing are predicted from the others.
    The matrix is read in blocks, so it may be backed by a file, lazy or a Dask array.

    Parameters
    ----------
    new
        The rows to place.
    tree
        The AnnData that holds the tree, or the result of :func:`~cellmentor_sc.read_model`.
    scaling
        By default, rows are calibrated only if they seem to be on another scale. `"stored"` never calibrates, so a
        row's leaf does not depend on the other rows. `"cohort"` always does, and estimates the mix of subtypes.
        `"same_mix"` always does, and takes the mix to be the first cohort's. Calibration needs 30 rows.
    calibrate_on
        A cohort that was measured and processed as `new` was. The calibration is learned from it, so `new` may be
        one patient or one subtype.
    batch_key
        The column of `obs` with batches or studies, each to be judged and calibrated by itself. By default the
        tree's `batch_key`, if `new` has that column.
    values
        What the matrix holds, as in :func:`vis_split`. By default, this is judged from the numbers.
    layer, use_raw, gene_symbols, use_rep
        Where `new` has its values and gene names. By default, where the first cohort had them, or else in `X`.
    key
        The tree's key in `tree`, if it has several.
    key_added
        The key of the result. By default, the tree's.
    {n_jobs}
    {copy}

    Returns
    -------
    The copy if `copy`, and else `None`. Writes:

    {tree_columns}
    `obs["vis_split_outside"]` (rows)
        Whether a row is unlike any of the first cohort. It still gets a leaf, with a certainty of 0.
    `uns["vis_split_application"]`
        The `scaling` and `values` used, the leaves' `shares` here and in the first cohort, the `coverage` of the
        tree's features, the `missing_features`, the `share_outside`, and what the plots need.
    """
    check_writable(new, copy=copy, argument="new")
    scaling = scaling if scaling is None else one_of("scaling", scaling, get_args(ScalingName))
    found = entries.find(tree, entries.TREE, key)
    content, key_added = TREE_FORMAT.decode(found.content), found.key if key_added is None else key_added
    check_key_free(new, key_added)
    uns, space = _own_tree(new, key_added, content), content.space

    def read(adata: AnnData, stated: AnyValues | None) -> tuple[Params, Reading]:
        params = params_for(adata, space.params, layer, use_raw, gene_symbols, use_rep)
        columns = find_columns(adata, space, params, are_new=True)
        return params, start_reading(adata, space, columns, values=stated, n_jobs=n_jobs)

    if calibrate_on is not None:
        _check_calibrate_on(calibrate_on, batch_key)
    elif batch_key is None and space.params.batch_key in list(new.obs.columns):
        batch_key = space.params.batch_key
    batches = _one_batch(new) if batch_key is None else checked_batches(new, batch_key, len(space.features))
    with threads(1):
        other = None if calibrate_on is None else read(calibrate_on, values)[1]
        params, reading = read(new, values if other is None else other.scale.values)
        reading.report(new)
        decisions = _decisions(reading, batches, other, content, scaling, n_jobs)
        ways = [decision.calibration for decision in decisions]
        placer = _Placer(reading, ways, content)
        blocks = reading.columns.map_stored(placer, batches.codes, n_jobs=n_jobs, description="Placing rows")
        placement = Placement(*map(np.concatenate, zip(*blocks, strict=True)))
    assert placement.outside is not None
    if other is not None and scaling is None and placement.outside.mean() > 0.5:
        raise ValueError(
            f"{placement.outside.sum():,} of the {counted(new.n_obs, 'row')} of `new` lie outside the first cohort's "
            "range when they are treated as those of `calibrate_on`. Pass a cohort that was processed as they were, "
            f"or `scaling={decisions[0].scaling!r}` to place them all the same."
        )

    measured, shares = np.all([way.measured for way in ways], axis=0), _shares(content.tree, placement.leaves)
    _report_coverage(content, measured, reading)
    _report(decisions, batches, shares, placement.outside, is_of_others=other is not None)
    kinds = {decision.scaling for decision in decisions}
    uns[slots.application(key_added)] = {
        "tree_id": space.id,
        "scaling": min(kinds),
        "values": reading.scale.values,
        "shares": shares,
        "coverage": float(measured.mean()),
        "missing_features": space.features[~measured],
        "share_outside": float(placement.outside.mean()),
        "tree": TREE_FORMAT.encode(content),
        **encode_reading(replace(params, values=reading.scale.values, batch_key=batch_key), batches.names, ways),
    }
    colors = leaf_colors(tree, found.key, content.tree, content.tree)
    return write_leaves(new, key_added, content, placement, colors, uns, copy=copy)


def _check_calibrate_on(calibrate_on: AnnData, batch_key: str | None) -> None:
    check_adata(calibrate_on, "calibrate_on")
    if batch_key is not None:
        raise ValueError("`calibrate_on=` gives one calibration, and `batch_key=` asks for several. Leave one out.")


def _one_batch(adata: AnnData) -> Labels:
    return Labels(np.array([""], dtype=object), np.zeros(adata.n_obs, dtype=int))


def _decisions(
    reading: Reading,
    batches: Labels,
    other: Reading | None,
    content: StoredTree,
    scaling: ScalingName | None,
    n_jobs: int | None,
) -> list[Decision]:
    """Decide for each batch, by its own rows or by the `other` cohort."""
    space, decisions = content.space, []
    samples = sample_batches(reading, batches.codes, n_jobs)
    for name, known, sample in zip(batches.names, known_batches(batches.names, space), samples, strict=True):
        own = as_stored(sample, reading, space, int(known))
        rows = "the rows of `calibrate_on`" if other else f"the batch {name!r}" if name else "these rows"
        try:
            if other is None:
                check_measured(own.measured, space.features, rows)
                decisions.append(decide(sample, reading, content, own, scaling))
            else:
                (theirs,) = sample_batches(other, np.zeros(len(other.statistics), dtype=int), n_jobs)
                stored = as_stored(theirs, other, space, -1)
                stored = replace(stored, measured=stored.measured & own.measured)
                check_measured(stored.measured, space.features, "both `new` and `calibrate_on`")
                decision = decide(theirs, other, content, stored, scaling)
                decisions.append(replace(decision, calibration=replace(decision.calibration, total=own.total)))
        except CannotTellError as obstacle:
            advice = ways_out(space, len(other.statistics) if other else sample.n_rows, is_of_others=bool(other))
            raise ValueError(f"The tree cannot place {rows}. {obstacle} {advice}") from None
    return decisions


@dataclass(frozen=True)
class _Placer:
    """Gives the leaves and certainties of one block of rows, and marks those outside the first cohort's range."""

    reading: Reading
    ways: list[Calibration]
    content: StoredTree

    def __call__(self, block: sparse.csr_matrix, batches: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        space, tree, n_rows = self.content.space, self.content.tree, len(batches)
        leaves, certainty, outside = np.empty(n_rows, dtype=int), np.empty(n_rows), np.empty(n_rows, dtype=bool)
        for batch in np.unique(batches):
            way, members = self.ways[batch], np.flatnonzero(batches == batch)
            logs = way.logs(block if len(members) == n_rows else block[members], self.reading.to_logs)
            rows = way.scaled(logs, space)
            margins = margins_of(rows, way.measured, space.ppca)
            leaves[members], certainty[members] = place(tree, margins, len(members))
            is_as_stored = way.quantiles is None and way.log_change is None
            outside[members] = space.ppca.outside(rows, way.measured, way.noisiness)
            outside[members] |= is_as_stored and self.reading.was_scaled_since(space)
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


def _outline(step: object) -> object:
    return (
        (step.node, step.names, step.divider.weights.tobytes(), step.divider.threshold)
        if isinstance(step, Split)
        else step
    )


def _shares(tree: Tree, placed: np.ndarray) -> dict[str, np.ndarray]:
    leaves = tree.root.leaves()
    here = np.bincount(placed, minlength=1 + max(leaf.id for leaf in leaves))[[leaf.id for leaf in leaves]]
    names = np.array([leaf.name for leaf in leaves], dtype=object)
    return {"leaf": names, "here": here / len(placed), "first_cohort": tree.first_shares()}


def _report(
    decisions: list[Decision],
    batches: Labels,
    shares: dict[str, np.ndarray],
    outside: np.ndarray,
    *,
    is_of_others: bool,
) -> None:
    said: dict[tuple[str, bool], list[str]] = {}
    for name, decision in zip(batches.names, decisions, strict=True):
        said.setdefault((decision.words, decision.is_doubtful), []).append(name)
    for (words, is_doubtful), names in said.items():
        rows = "the rows of `calibrate_on`" if is_of_others else f"the rows of {quoted(names)}" if names[0] else None
        (warn if is_doubtful else inform)(f"Checked {rows or counted(len(outside), 'row')}. {words}")
    named = [f"{name} {here:.0%} ({first:.0%})" for name, here, first in zip(*shares.values(), strict=True)]
    unlike = f" Unlike any of the first cohort: {counted(int(outside.sum()), 'row')}." * bool(outside.any())
    more = " and so on" * (len(named) > _LEAVES_NAMED)
    listed = ", ".join(named[:_LEAVES_NAMED])
    inform(f"Leaves, with the first cohort's shares in brackets: {listed}{more}.{unlike}")


def _report_coverage(content: StoredTree, measured: np.ndarray, reading: Reading) -> None:
    if measured.all():
        return
    features, padded = content.space.features, reading.to_logs.measured & ~measured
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
