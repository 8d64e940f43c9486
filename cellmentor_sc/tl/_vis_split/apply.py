"""Placing other rows in a tree."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from anndata import AnnData
from scipy import sparse

from ..._docs import shared_parameters
from ..._io import slots
from ..._io.access import check_writable
from ..._io.matrix.blocks import stack
from ..._io.matrix.scale import AnyValues
from ..._io.stored import entries
from ..._io.stored.entries import StoredModel
from ..._io.tree.columns import find_columns, params_for
from ..._io.tree.format import TREE_FORMAT, FeatureSpace, StoredTree
from ..._io.tree.leaves import check_key_free, leaf_colors, write_leaves
from ..._io.tree.logs import ToLogs
from ..._io.tree.reader import Reading, start_reading
from ..._messages import inform, quoted, warn
from ..._tree.ppca import ProbabilisticPCA
from ..._tree.routing import NOWHERE, Placement, place
from ..._tree.scaling import QuantileMap, Scaling, even_sample, match_quantiles
from ..._tree.tree import Split, Tree

_ROWS_OF_A_COHORT = 30


@shared_parameters
def apply_tree(
    new: AnnData,
    tree: AnnData | StoredModel,
    *,
    scaling: Literal["stored", "cohort"] | None = None,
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

    Genes are matched by name, and those that are missing are predicted from the others.
    The matrix is read in blocks, so it may be backed by a file, lazy or a Dask array.

    Parameters
    ----------
    new
        The rows to place.
    tree
        The AnnData that holds the tree, or the result of :func:`~cellmentor_sc.read_model`.
    scaling
        `"stored"` scales `new` as the first cohort was, so that a row's leaf does not depend on the other rows.
        `"cohort"` maps each gene's quantiles to the first cohort's. It suits another platform, assumes a similar
        mix of subtypes, and needs 30 rows. By default, the stored scaling is used, and it is an error if most rows
        then lie outside the first cohort's range.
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
    `uns["vis_split_application"]`
        The `scaling` and `values` used, the `coverage` of the tree's features, the `missing_features`,
        and the `share_outside` the first cohort's range.
    """
    check_writable(new, copy=copy, argument="new")
    if scaling not in {None, "stored", "cohort"}:
        raise ValueError(f"`scaling={scaling!r}` is not 'stored', 'cohort' or None.")
    found = entries.find(tree, entries.TREE, key)
    content, key_added = TREE_FORMAT.decode(found.content), found.key if key_added is None else key_added
    check_key_free(new, key_added)
    uns = _own_tree(new, key_added, content)

    space = content.space
    params = params_for(new, space.params, layer, use_raw, gene_symbols, use_rep)
    reading = start_reading(new, space, find_columns(new, space, params, are_new=True), values=values, n_jobs=n_jobs)
    reading.report(new)
    scale = _cohort_map(reading, space, n_jobs) if scaling == "cohort" else space.scaling
    placer = _Placer(reading.to_logs, scale, space.ppca, content.tree)
    blocks = zip(*reading.columns.map_stored(placer, n_jobs=n_jobs, description="Placing rows"), strict=True)
    leaves, certainty, outside = map(np.concatenate, blocks)
    outside |= scaling != "cohort" and reading.was_scaled_since(space)
    if scaling is None and outside.mean() > 0.5:
        raise ValueError(
            f"{outside.sum():,} of the {new.n_obs:,} rows lie outside the range of the cohort that the tree was made "
            'on, so they seem to be on another scale. Pass `scaling="cohort"` to map this cohort onto that one '
            f"(it needs {_ROWS_OF_A_COHORT} rows and a similar mix of subtypes), "
            'or `scaling="stored"` if the scale is the same.'
        )

    measured = reading.to_logs.measured
    _report_coverage(content, measured)
    uns[slots.application(key_added)] = {
        "tree_id": space.id,
        "scaling": scaling or "stored",
        "values": reading.to_logs.values,
        "coverage": float(measured.mean()),
        "missing_features": space.features[~measured],
        "share_outside": float(outside.mean()),
    }
    colors = leaf_colors(tree, found.key, content.tree, content.tree)
    return write_leaves(new, key_added, content.tree, Placement(leaves, certainty), colors, uns, copy=copy)


@dataclass(frozen=True)
class _Placer:
    """Gives the leaves and certainties of one block of rows, and marks those outside the first cohort's range."""

    to_logs: ToLogs
    scale: Scaling | QuantileMap
    ppca: ProbabilisticPCA
    tree: Tree

    def __call__(self, block: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        measured = self.to_logs.measured
        rows = self.scale(self.to_logs(block), measured)

        def margins(split: Split, members: np.ndarray) -> np.ndarray:
            weights, offset = split.divider.on_all_features(len(measured))
            return rows.project(members, self.ppca.without_missing(weights, measured)) - offset

        placement = place(self.tree, margins, np.full(block.shape[0], NOWHERE))
        return placement.leaves, placement.certainty, self.ppca.outside(rows, measured)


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


def _cohort_map(reading: Reading, space: FeatureSpace, n_jobs: int | None) -> QuantileMap:
    sizes = reading.statistics.sizes
    if len(sizes) < _ROWS_OF_A_COHORT:
        raise ValueError(
            f'`scaling="cohort"` needs {_ROWS_OF_A_COHORT} rows to learn their scale, and there are {len(sizes)}. '
            'Apply the tree to the whole cohort, or pass `scaling="stored"` if the rows are on the first one\'s scale.'
        )
    sampled = partial(_sampled_logs, reading.to_logs)
    sample = stack(list(reading.columns.map_stored(sampled, even_sample(sizes), n_jobs=n_jobs, description="Sampling")))
    return match_quantiles(sample, space.quantiles)


def _sampled_logs(to_logs: ToLogs, block: sparse.csr_matrix, chosen: np.ndarray) -> sparse.csr_matrix:
    return to_logs(block[chosen])


def _report_coverage(content: StoredTree, measured: np.ndarray) -> None:
    if measured.all():
        return
    features = content.space.features
    found = f"{measured.sum():,} of the tree's {len(features):,} features were found"
    inform(f"{found}. The others are predicted from them: {quoted(features[~measured])}.")
    weak = [
        node.name
        for node in content.tree.root.walk()
        if node.split is not None and np.sum(node.split.divider.on_all_features(len(features))[0][measured] ** 2) < 0.5
    ]
    if weak:
        warn(f"{found}, and most of the weight of the splits of {quoted(weak)} is on the others. Those are unsure.")
