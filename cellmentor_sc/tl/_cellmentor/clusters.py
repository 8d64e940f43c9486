"""`tl.label_clusters`."""

from __future__ import annotations

from anndata import AnnData

from ..._data import slots
from ..._data.access import check_writable
from ..._data.colors import default_colors, stored_colors
from ..._data.ownership import commit_ours
from ..._docs import shared_parameters
from ..._transfer.adata.clusters import read_clusters
from ..._transfer.adata.results import labels_or_unknown, read_projection
from ..._transfer.labels import trusted_levels


@shared_parameters
def label_clusters(
    adata: AnnData, groupby: str, *, key: str | None = None, key_added: str | None = None, copy: bool = False
) -> AnnData | None:
    """Give each cluster the label that its cells agree on.

    That is the type with the highest total probability among its known cells, or `"Unknown"` if most of its cells
    are. With coarse and fine labels, it is the finest one that has `level_confidence` of that total.
    :func:`~cellmentor_sc.get.clusters` shows how well they agree.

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
    clusters = read_clusters(adata, projection, groupby)
    found, codes, grouped = clusters.consensus, clusters.groups.codes, clusters.groups.notna()
    best, is_known = projection.probabilities.argmax(axis=1), projection.is_known.copy()
    levels, _ = trusted_levels(projection.probabilities, projection.label_tree, projection.level_confidence)
    for of_cells, of_clusters in ((best, found.best), (levels, found.levels), (is_known, found.is_known)):
        of_cells[grouped] = of_clusters[codes[grouped]]
    labels = labels_or_unknown(projection.label_tree, best, levels, is_known)
    colors = default_colors(labels.categories, stored_colors(adata, slots.label(projection.key)))
    return commit_ours(adata, copy=copy, obs={column: labels}, uns={slots.colors(column): colors})
