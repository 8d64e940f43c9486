"""`tl.project`."""

from __future__ import annotations

from anndata import AnnData

from ..._arguments import Matrix, Values
from ..._data import entries, slots
from ..._data.access import check_writable, in_memory
from ..._data.ownership import check_free, commit_ours
from ..._docs import shared_parameters
from ..._transfer.adata.format import MODEL_FORMAT
from ..._transfer.adata.project import projection_slots
from ..._transfer.labels import LEVEL_CONFIDENCE, MIN_CONFIDENCE, Limits
from ..._transfer.novelty import UNKNOWN_ABOVE
from ...datasets._lookup import AnyModel, find_model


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
    {n_jobs}
    {copy}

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
    _check_order(query, model)
    found = find_model(model, key)
    named, key_added = (
        MODEL_FORMAT.decode(found.content),
        slots.check_key(found.key if key_added is None else key_added),
    )
    _check_slots_free(query, key_added, named.id)
    written, _ = projection_slots(
        query,
        named,
        key_added,
        adapt=adapt,
        batch_key=batch_key,
        labels_only=labels_only,
        limits=Limits(novelty_threshold, min_confidence, level_confidence),
        matrix=Matrix(layer, use_raw, gene_symbols, values),
        reference=model,
        n_jobs=n_jobs,
    )
    return commit_ours(query, copy=copy, **written)


def _check_slots_free(query: AnnData, key: str, model_id: str) -> None:
    if key in entries.stored_keys(query, entries.MODEL) and in_memory(query.uns[key].get("id")) != model_id:
        raise ValueError(
            f"`query` has a model of its own in `uns[{key!r}]`, whose factors this projection would overwrite. "
            "Pass another `key_added=`."
        )
    check_free(query, key, entries.MODEL, obs=[slots.label(key)], obsm=[slots.factors(key)])


def _check_order(query: AnnData, model: AnyModel) -> None:
    is_bare = isinstance(model, AnnData) and not entries.stored_keys(model, entries.MODEL)
    if is_bare and entries.stored_keys(query, entries.MODEL):
        raise KeyError(
            "`query` holds a CellMentor model, and `model` holds none. The query comes first: "
            "`cms.tl.project(query, reference)`."
        )
