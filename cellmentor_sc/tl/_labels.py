"""Labelling cells by a model, and what builds on their labels."""

from __future__ import annotations

from typing import Any

import pandas as pd
from anndata import AnnData

from .._arguments import Matrix, Seed, Values, shared_parameters
from .._data.access import check_writable
from .._data.entries import StoredModel
from .._data.ownership import commit_ours
from .._transfer.adata.audit import doubted_labels
from .._transfer.adata.clusters import cluster_label_slots
from .._transfer.adata.format import MODEL_FORMAT
from .._transfer.adata.layout import placed
from .._transfer.adata.project import check_order, check_slots_free, projection_slots
from .._transfer.labels import LEVEL_CONFIDENCE, MIN_CONFIDENCE, Limits
from .._transfer.novelty import UNKNOWN_ABOVE
from ..datasets._models import AnyModel, find_model


@shared_parameters
def project(
    query: AnnData,
    model: AnyModel,
    *,
    adapt: bool = True,
    batch_key: str | None = None,
    labels_only: bool = False,
    novelty_threshold: float = UNKNOWN_ABOVE,
    min_confidence: float = MIN_CONFIDENCE,
    level_confidence: float = LEVEL_CONFIDENCE,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    values: Values | None = None,
    key: str | None = None,
    key_added: str | None = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Project cells on a model's factors, and label them.

    Genes are matched by name, and those that the query lacks count as unmeasured, not as zero. So do zeros that are
    plainly padding, as after an outer `concat`. The order of the rows plays no part.

    Parameters
    ----------
    query
        The cells to label: in memory, backed, lazy or on Dask.
    model
        The AnnData that :func:`cellmentor` ran on, what :func:`~cellmentor_sc.read_model` returns, the path of a
        model file, or the name of a ready model: `"blood"` or `"pancreas"`.
    adapt
        Take out the query's shift from the reference, and weigh each cell with its neighbours in the query.
        With `False`, a cell's result depends on that cell alone, which is faster and less accurate.
    batch_key
        The column of `obs` with each cell's donor, protocol or condition. Each batch then has a shift of its own,
        which is taken out of the labels and of `X_cellmentor_lda`. Batches may also lack different genes.
    labels_only
        Write only `obs` and `uns`, and never hold a table of cells x types: for very large queries.
    novelty_threshold
        Cells with a higher novelty are labelled `"Unknown"`. So is a cell of another lineage than its best match,
        unless this is `np.inf`.
    min_confidence
        So are cells with a lower confidence, whose type is a guess, as when few telling genes were measured.
        A nearly empty cell needs its tenth root.
    level_confidence
        With coarse and fine labels, a cell gets the finest label that has this confidence, and is Unknown if none has.
    {matrix}
    key
        The `key_added` of the model, if `model` holds several.
    key_added
        The name to use for `cellmentor` in every slot; by default the model's own.
    {n_jobs, copy}

    Returns
    -------
    The copy if `copy=True`, or else `None`. Writes:

    `obsm["X_cellmentor"]` (cells x factors)
        Each cell's non-negative usage of the factors.
    `obsm["X_cellmentor_lda"]` (cells x (types + 19))
        The embedding for neighbours and clustering. Its last ten columns are the query's own, and
        zero with `adapt=False`. Not with `flavor="paper"`.
    `obsm["cellmentor_probabilities"]` (cells x types)
        In the order of `uns["cellmentor_projection"]["classes"]`.
    `obs["cellmentor_best_match"]` (cells)
        The likeliest type; missing for a cell with no counts on the model's genes.
    `obs["cellmentor_label"]` (cells)
        That type or, with coarse and fine labels, the finest label above it that can be trusted; or `"Unknown"`.
    `obs["cellmentor_confidence"]` (cells)
        The chance that this type or label is right, if the cell is of a type that the reference has.
    `obs["cellmentor_novelty"]` (cells)
        How poorly the cell fits that type: about 0.5 or less for a typical cell, and above 1 for a stranger.
    `obs["cellmentor_reason"]` (cells)
        Why a cell is Unknown: `"novel"`, `"ambiguous"` or `"shallow"`. Missing for the other cells.
    `obs["cellmentor_lineage"]` (cells)
        The broad lineage of a human or mouse cell, by well-known markers and whatever the model; missing if in doubt.
    `obs["cellmentor_level"]` (cells)
        Only with coarse and fine labels: the reference's column that the label is from.
    `obs["cellmentor_fingerprint"]` (cells)
        The model's id, by which later calls refuse cells that different models have labelled.
    `varm["cellmentor"]` (genes x factors)
        A copy of W, with zero rows for the genes that are not used.
    `uns["cellmentor_projection"]`
        `model_id`; the model's `classes`, `levels`, `lineages`, `factor_names` and `typical_usage`; the `values`
        found; `coverage` (the share of W's genes that the query has), `missing_genes`, `params`, and the call's
        `notes` and `warnings`.
    `uns["cellmentor_label_colors"]`, `uns["cellmentor_best_match_colors"]` (categories)
        The reference's colour for each label, and grey for `"Unknown"`.
    """
    check_writable(query, copy=copy, argument="query")
    check_order(query, model)
    found = find_model(model, key)
    named, key_added = MODEL_FORMAT.decode(found.content), found.key if key_added is None else key_added
    check_slots_free(query, key_added, named.id)
    limits = Limits(novelty_threshold, min_confidence, level_confidence)
    options: dict[str, Any] = {"adapt": adapt, "batch_key": batch_key, "labels_only": labels_only, "limits": limits}
    matrix = Matrix(layer, use_raw, gene_symbols, values)
    written, _ = projection_slots(query, named, key_added, **options, matrix=matrix, reference=model, n_jobs=n_jobs)
    return commit_ours(query, copy=copy, **written)


@shared_parameters
def project_embedding(
    query: AnnData,
    reference: AnnData | StoredModel,
    *,
    basis: str = "umap",
    n_neighbors: int = 15,
    key: str | None = None,
    key_added: str | None = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Place projected cells in the reference's own layout, among their nearest reference cells.

    A cell of a type that the reference lacks lands among the cells that are least unlike it, so colour by
    `cellmentor_label` or `cellmentor_novelty` too.

    Parameters
    ----------
    query
        Cells that :func:`project` has run on.
    reference
        Cells with the factors of the same model, and the layout. Of more than 10,000, that many are used, evenly over
        the layout. Or a model from :func:`~cellmentor_sc.read_model` or :func:`~cellmentor_sc.datasets.model` that
        carries its reference's UMAP.
    basis
        The layout: `"umap"` reads `reference.obsm["X_umap"]`.
    n_neighbors
        The number of reference cells that place each query cell. A model's landmark counts as five.
    {key}
    key_added
        The entry of `obsm` to write; by default the one that the reference has. The query's own layout is not replaced.
    {n_jobs, copy}

    Returns
    -------
    The copy if `copy=True`, or else `None`. Writes:

    `obsm["X_umap"]` (cells x the layout's dimensions)
        Each cell's place. It is removed when another model is projected under the same key, unless you have replaced
        it since, which a copy in `obsm["cellmentor_placed_X_umap"]` shows.
    """
    check_writable(query, copy=copy, argument="query")
    return commit_ours(query, copy=copy, obsm=placed(query, reference, basis, n_neighbors, key, key_added, n_jobs))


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
    return commit_ours(adata, copy=copy, **cluster_label_slots(adata, groupby, key, key_added))


@shared_parameters
def audit_labels(
    adata: AnnData,
    label_key: str,
    *,
    max_probability: float = 0.2,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    values: Values | None = None,
    key: str | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """List the cells whose given label the model doubts.

    A query that :func:`project` has labelled is judged by its probabilities. Any other object is judged against
    itself: a model is fitted to `label_key`, and each cell is scored by a part of it that has not seen that cell.
    If :func:`cellmentor` has run, that fit takes its batches and its matrix. `adata` is not changed.

    Parameters
    ----------
    adata
        A reference, or a projected query with labels of its own.
    label_key
        The column of `obs` with the labels to check. Those that the model does not know are passed over, and so are
        cells with no counts on its genes.
    max_probability
        A label is doubted if another is likelier and its own probability is no higher than this. Wrong labels of one
        kind vouch for each other, so a much lower value finds only those that were given at random.
    {matrix, key, n_jobs, rng}

    Returns
    -------
    One row for each doubted cell, the least likely label first, indexed by the cell's name: its `position` in
    `adata`, its `given` label and the `suggested` one, and `given_probability` and `suggested_probability`.
    """
    matrix = Matrix(layer, use_raw, gene_symbols, values)
    return doubted_labels(adata, label_key, max_probability, matrix, key, n_jobs, rng)
