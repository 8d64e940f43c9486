"""`tl.project`."""

from __future__ import annotations

from functools import partial

import numpy as np
from anndata import AnnData

from ..._data import entries, slots
from ..._data.access import check_writable, in_memory, recorded
from ..._data.entries import StoredModel
from ..._data.matrix.cells import read_cells
from ..._data.matrix.columns import Columns
from ..._data.matrix.reader import choose_source
from ..._data.matrix.scale import Values
from ..._data.obs import read_batches
from ..._data.ownership import check_free, commit_ours
from ..._docs import shared_parameters
from ..._runtime import threads
from ..._transfer.adata.format import MODEL_FORMAT
from ..._transfer.adata.query import fill_residual_pcs, predict_query, project_block
from ..._transfer.adata.results import add_projection_slots, factor_slots
from ..._transfer.adata.suitability import measured_genes, report_labels
from ..._transfer.labels import LEVEL_CONFIDENCE, MIN_CONFIDENCE, assign
from ..._transfer.model import BlockProjector
from ..._transfer.novelty import UNKNOWN_ABOVE


@shared_parameters
def project(
    query: AnnData,
    model: AnnData | StoredModel,
    *,
    batch_key: str | None = None,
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
    plainly padding, as after an outer `concat`. Beyond that, without `batch_key`, a cell's result depends on that cell
    alone.

    Parameters
    ----------
    query
        The cells to label: in memory, backed, lazy or on Dask.
    model
        The AnnData that :func:`cellmentor` ran on, or what :func:`~cellmentor_sc.read_model` returns.
    batch_key
        The column of `obs` with each cell's donor or protocol. Each batch's shift from the reference is then taken
        out of the labels and of `X_cellmentor_lda`, which also gains the query's own axes of variation.
    novelty_threshold
        Cells with a higher novelty are labelled `"Unknown"`.
    min_confidence
        So are cells with a lower confidence, whose type is a guess, as when few telling genes were measured.
        A nearly empty cell needs its square root.
    level_confidence
        With coarse and fine labels, a cell gets the finest label that has this confidence, and is Unknown if none has.
    {matrix}
    key
        The `key_added` of the model, if `model` holds several.
    key_added
        The name to use for `cellmentor` in every slot; by default the model's own.
    {n_jobs}
    {copy}

    Returns
    -------
    The copy if `copy=True`, or else `None`. Writes:

    `obsm["X_cellmentor"]` (cells x factors)
        Each cell's non-negative usage of the factors.
    `obsm["X_cellmentor_lda"]` (cells x (types + 19))
        The embedding for neighbours and clustering. Its last ten columns are the query's own, and
        zero without `batch_key`. Not with `flavor="paper"`.
    `obsm["cellmentor_probabilities"]` (cells x types)
        In the order of `uns["cellmentor_projection"]["classes"]`.
    `obs["cellmentor_best_match"]` (cells)
        The likeliest type; missing for a cell with no counts on the model's genes.
    `obs["cellmentor_label"]` (cells)
        That type or, with coarse and fine labels, the finest label above it that can be trusted; or `"Unknown"`.
    `obs["cellmentor_confidence"]` (cells)
        The chance that this type or label is right, if the cell is of a type that the reference has.
    `obs["cellmentor_novelty"]` (cells)
        How poorly the cell fits that type: about 0 for a typical cell, and above 1 for a stranger.
    `obs["cellmentor_reason"]` (cells)
        Why a cell is Unknown: `"novel"`, `"ambiguous"` or `"shallow"`. Missing for the other cells.
    `obs["cellmentor_level"]` (cells)
        Only with coarse and fine labels: the reference's column that the label is from.
    `obs["cellmentor_fingerprint"]` (cells)
        The model's id, by which later calls refuse cells that different models have labelled.
    `varm["cellmentor"]` (genes x factors)
        A copy of W, with zero rows for the genes that are not used.
    `uns["cellmentor_projection"]`
        `model_id`; the model's `classes`, `levels`, `lineages`, `factor_names` and `typical_usage`; the `values`
        found; `coverage` (the share of W's genes that the query has), `missing_genes` and `params`.
    `uns["cellmentor_label_colors"]`, `uns["cellmentor_best_match_colors"]` (categories)
        The reference's colour for each label, and grey for `"Unknown"`.
    """
    check_writable(query, copy=copy, argument="query")
    _check_order(query, model)
    found = entries.find(model, entries.MODEL, key)
    named = MODEL_FORMAT.decode(found.content)
    key_added = slots.check_key(found.key if key_added is None else key_added)
    _check_slots_free(query, key_added, named.id)
    check_free(query, key_added, entries.MODEL, obs=[slots.label(key_added)], obsm=[slots.factors(key_added)])
    if not isinstance(novelty_threshold, int | float | np.number) or np.isnan(novelty_threshold):
        raise ValueError(f"`novelty_threshold={novelty_threshold!r}` is no limit. Pass a number, or `np.inf` for none.")
    limits = {"min_confidence": min_confidence, "level_confidence": level_confidence}
    for name, limit in limits.items():
        if not isinstance(limit, int | float | np.number) or not 0 <= limit <= 1:
            raise ValueError(f"`{name}={limit!r}` must be a number from 0 to 1.")
    batches = None if batch_key is None else read_batches(query, batch_key)

    wanted = named.profile_genes[named.model.profiles.priority > 0]
    source = choose_source(query, wanted, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols)
    source.check_names(wanted)
    with threads(1):
        projector = BlockProjector(named.model, measured_genes(query, source, named, model))
    columns, work = Columns.named(source, named.profile_genes[projector.measured]), partial(project_block, projector)
    cells, parts = read_cells(query, columns, work, values=values, n_jobs=n_jobs, description="Projecting")
    result = predict_query(named.model, projector, cells, parts, batches, n_jobs)
    if batches is not None and named.writes_embedding:
        fill_residual_pcs(named.model, result, cells.on_genes(result.measured[projector.measured]), batches, n_jobs)

    assignment = assign(
        result.prediction.probabilities,
        named.label_tree,
        is_empty=result.projected.n_markers == 0,
        is_shallow=result.is_shallow,
        is_novel=result.prediction.novelty > novelty_threshold,
        **limits,
    )
    report_labels(result, named, assignment)
    params = recorded(
        batch_key=batch_key, novelty_threshold=novelty_threshold, **limits, gene_symbols=gene_symbols, **cells.params()
    )
    written = factor_slots(query, key_added, named, result, gene_symbols)
    add_projection_slots(written, key_added, named, result, assignment, params)
    return commit_ours(query, copy=copy, **written)


def _check_order(query: AnnData, model: AnnData | StoredModel) -> None:
    is_bare = isinstance(model, AnnData) and not entries.stored_keys(model, entries.MODEL)
    if is_bare and entries.stored_keys(query, entries.MODEL):
        raise KeyError(
            "`query` holds a CellMentor model, and `model` holds none. The query comes first: "
            "`cms.tl.project(query, reference)`."
        )


def _check_slots_free(query: AnnData, key: str, model_id: str) -> None:
    if key in entries.stored_keys(query, entries.MODEL) and in_memory(query.uns[key].get("id")) != model_id:
        raise ValueError(
            f"`query` has a model of its own in `uns[{key!r}]`, whose factors this projection would overwrite. "
            "Pass another `key_added=`."
        )
