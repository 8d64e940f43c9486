"""`tl.project`."""

from __future__ import annotations

import numpy as np
from anndata import AnnData

from ..._docs import shared_parameters
from ..._io import slots
from ..._io.access import check_writable, in_memory, recorded
from ..._io.labels import read_batches
from ..._io.matrix.cells import read_cells
from ..._io.matrix.columns import Columns
from ..._io.matrix.reader import choose_source
from ..._io.matrix.scale import Values
from ..._io.model.format import MODEL_FORMAT
from ..._io.model.query import fill_residual_pcs, predicted
from ..._io.model.results import add_label_slots, factor_slots, labels_or_unknown
from ..._io.model.suitability import measured_genes, warn_of_poor_fit
from ..._io.ownership import check_ours, commit_ours
from ..._io.stored import entries
from ..._io.stored.entries import StoredModel
from ..._runtime import threads
from ..._transfer.novelty import UNKNOWN_ABOVE
from ..._transfer.predict import assign
from ..._transfer.projection import BlockProjector, Projected


@shared_parameters
def project(
    query: AnnData,
    model: AnnData | StoredModel,
    *,
    batch_key: str | None = None,
    novelty_threshold: float = UNKNOWN_ABOVE,
    min_confidence: float = 0.25,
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

    Genes are matched by name, and those that the query lacks count as unmeasured, not as zero. Without `batch_key`,
    a cell's result depends on that cell alone.

    Parameters
    ----------
    query
        The cells to label: in memory, backed, lazy or on Dask.
    model
        The AnnData that :func:`cellmentor` ran on, or what :func:`~cellmentor_sc.read_model` returns.
    batch_key
        The column of `obs` with each cell's donor or protocol. Each batch's shift from the reference is then taken
        out of the labels and of `X_cellmentor_lda`. That view also gains the query's own axes of variation, on
        which new types stand apart. It helps even when there is only one batch.
    novelty_threshold
        Cells with a higher novelty are labelled `"Unknown"`.
    min_confidence
        So are cells with a lower confidence, whose type is a guess, as when few telling genes were measured.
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
        A signed view of the usage, for neighbours and clustering. Its last ten columns are the query's own, and
        zero without `batch_key`. Not with `flavor="paper"`.
    `obsm["cellmentor_probabilities"]` (cells x types)
        In the order of `uns["cellmentor_projection"]["classes"]`.
    `obs["cellmentor_best_match"]` (cells)
        The likeliest type; a gap for a cell with no counts on the model's genes.
    `obs["cellmentor_label"]` (cells)
        That type, or `"Unknown"`.
    `obs["cellmentor_confidence"]` (cells)
        The chance that the likeliest type is right, if the cell is of a type that the reference has.
    `obs["cellmentor_novelty"]` (cells)
        How much of that type's signature the cell lacks: about 0 for a typical cell, and above 1 for a stranger.
    `varm["cellmentor"]` (genes x factors)
        A copy of W, with zero rows for the genes that are not used.
    `uns["cellmentor_projection"]`
        `model_id`; the model's `classes`, `factor_names` and `typical_usage`; the `values` found; `coverage` (the share
        of the model's genes that the query has), `missing_genes` and `params`.
    `uns["cellmentor_label_colors"]`, `uns["cellmentor_best_match_colors"]` (categories)
        A colour for each type, and grey for `"Unknown"`.
    """
    check_writable(query, copy=copy, argument="query")
    _check_order(query, model)
    found = entries.find(model, entries.MODEL, key)
    whole = MODEL_FORMAT.decode(found.content)
    key_added = slots.check_key(found.key if key_added is None else key_added)
    _check_slots_free(query, key_added, whole.id)
    check_ours(query, obs=[slots.label(key_added)], obsm=[slots.factors(key_added)])
    if not isinstance(novelty_threshold, int | float | np.number) or np.isnan(novelty_threshold):
        raise ValueError(f"`novelty_threshold={novelty_threshold!r}` is no limit. Pass a number, or `np.inf` for none.")
    if not isinstance(min_confidence, int | float | np.number) or not 0 <= min_confidence <= 1:
        raise ValueError(f"`min_confidence={min_confidence!r}` must be a number from 0 to 1.")
    batches = None if batch_key is None else read_batches(query, batch_key)

    source = choose_source(query, whole.genes, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols)
    source.check_names(whole.genes)
    measured = measured_genes(query, source, whole, model)
    with threads(n_jobs) as pool:
        fitted = whole.model.on_genes(measured, pool)
    cells, parts = read_cells(
        query,
        Columns.named(source, whole.genes[measured]),
        BlockProjector(fitted.normalisation, fitted.basis),
        values=values,
        n_jobs=n_jobs,
        description="Projecting",
    )
    usage = Projected.joined(parts)
    del parts  # As large as the factors themselves.
    prediction = predicted(usage, fitted, batches, n_jobs)
    if batches is not None and whole.writes_embedding:
        fill_residual_pcs(prediction, cells, usage, fitted.normalisation, batches, n_jobs)

    assignment = assign(prediction, usage.n_genes > 0, novelty_threshold, min_confidence)
    labels = labels_or_unknown(assignment.best, assignment.is_known, whole.classes)
    warn_of_poor_fit(usage.n_genes, labels, fitted.classifier.typical_genes, found.content["class_sizes"])

    written = factor_slots(query, key_added, whole, usage, prediction, gene_symbols)
    add_label_slots(written, key_added, labels, assignment, prediction)
    params = {
        "batch_key": batch_key,
        "novelty_threshold": novelty_threshold,
        "min_confidence": min_confidence,
        "gene_symbols": gene_symbols,
    }
    written["uns"][slots.projection(key_added)] = {
        "model_id": whole.id,
        "classes": whole.classes,
        "factor_names": whole.factor_names,
        "typical_usage": whole.model.novelty.centre,
        "values": cells.scale.values,
        "coverage": float(measured.mean()),
        "missing_genes": whole.genes[~measured],
        "params": recorded(**params, **cells.params()),
    }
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
