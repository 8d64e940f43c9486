"""`tl.label_clusters`."""

from __future__ import annotations

import numpy as np
from anndata import AnnData

from ..._docs import shared_parameters
from ..._io import slots
from ..._io.access import check_writable
from ..._io.colors import default_colors, stored_colors
from ..._io.labels import read_groups
from ..._io.model.results import checked_probabilities, labels_or_unknown, read_projection
from ..._io.ownership import commit_ours
from ..._nmf.classes import Classes
from ..._transfer.labels import trusted_levels


@shared_parameters
def label_clusters(
    adata: AnnData, groupby: str, *, key: str | None = None, key_added: str | None = None, copy: bool = False
) -> AnnData | None:
    """Give each cluster the label that its cells agree on.

    That is the type with the highest total probability among its known cells, or `"Unknown"` if most of its cells
    are. With coarse and fine labels, it is the finest one that has `level_confidence` of that total.

    Parameters
    ----------
    adata
        Cells that :func:`project` has labelled.
    groupby
        The column of `obs` with the clusters, such as `"leiden"`. A cell that has none keeps its own label.
    {key}
    key_added
        The column of `obs` to write, in place of `"cellmentor_cluster_label"`.
    {copy}

    Returns
    -------
    The copy if `copy=True`, or else `None`. Writes:

    `obs["cellmentor_cluster_label"]` (cells)
        The label of each cell's cluster.
    `uns["cellmentor_cluster_label_colors"]` (categories)
        The colours that the projected labels have.
    """
    check_writable(adata, copy=copy)
    projection = read_projection(adata, key)
    column = slots.check_key(slots.cluster_label(projection.key) if key_added is None else key_added)
    groups = read_groups(adata, groupby, "groupby")
    codes, names = groups.codes.astype(np.int64), groups.categories
    loose = np.flatnonzero(codes < 0)
    codes[loose] = len(names) + np.arange(len(loose))
    clusters = Classes(codes, len(names) + len(loose))

    votes = clusters.sums(checked_probabilities(adata, projection), projection.is_known.astype(np.float32))
    is_known = 2 * np.bincount(codes, projection.is_known) >= clusters.sizes
    shares = votes / np.maximum(votes.sum(axis=1, keepdims=True), 1e-30)
    levels, _ = trusted_levels(shares, projection.lineages, projection.level_confidence)
    labels = labels_or_unknown(projection.lineages, votes.argmax(axis=1)[codes], levels[codes], is_known[codes])
    colors = default_colors(labels.categories, stored_colors(adata, slots.label(projection.key)))
    return commit_ours(adata, copy=copy, obs={column: labels}, uns={slots.colors(column): colors})
