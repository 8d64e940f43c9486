"""`tl.cellmentor`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from ..._data import entries, slots
from ..._data.access import check_writable, recorded
from ..._data.colors import stored_colors
from ..._data.matrix.sample import Seed, masked_genes, named_genes, shuffled_cells
from ..._data.matrix.scale import Values
from ..._data.ownership import check_free, check_ours, commit_ours, is_ours
from ..._docs import shared_parameters
from ..._messages import inform, warn
from ..._nmf.fit import Factorisation
from ..._nmf.init import Init
from ..._nmf.settings import Flavor, resolve_settings
from ..._runtime import threads
from ..._transfer.adata.format import MODEL_FORMAT, NamedModel, factor_names, model_id, rank_entry
from ..._transfer.adata.query import predict_query, project_block
from ..._transfer.adata.results import factor_slots
from ..._transfer.adata.training import (
    MAX_CELLS,
    check_markers,
    learn_types,
    marker_mask,
    read_reference_columns,
    read_training,
)
from ..._transfer.model import BlockProjector
from ..._transfer.profiles import GeneChoice
from ..._transfer.train import fit_model

# Cohen's kappa, which is 0 for labels that were given at random.
_LEAST_KAPPA = 0.15


@shared_parameters
def cellmentor(
    adata: AnnData,
    label_key: str | Sequence[str],
    *,
    n_factors: int | Literal["estimate"] | None = None,
    flavor: Flavor = "default",
    batch_key: str | None = None,
    include: str | Sequence[str] = (),
    mask_var: str | ArrayLike | None = None,
    alpha: float | Sequence[float] | None = None,
    beta: float | Sequence[float] | None = None,
    gamma: float | Sequence[float] | None = None,
    delta: float | Sequence[float] | None = None,
    weights: Literal["trust", "difficulty", "fixed"] | None = None,
    init: Init | None = None,
    n_iter: int | None = None,
    max_cells: int | None = MAX_CELLS,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    values: Values | None = None,
    key_added: str = slots.MODEL,
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Learn non-negative factors, and how to tell the types apart, from a labelled reference.

    Counts, normalised counts and their logs all give the same model. A parameter left at `None` takes its value from
    the flavor. :doc:`/method` has the equations.

    Parameters
    ----------
    adata
        The reference: in memory, backed, lazy or on Dask.
    label_key
        The column of `obs` with the cell types, or a list of nested columns from coarse to fine, such as
        `["class", "subtype"]`. A cell may have only a coarse label. One with no label, or `"Unknown"`, is left out.
    n_factors
        The number of factors, or `"estimate"` to find it as :func:`~cellmentor_sc.pp.estimate_rank` does. By default,
        32 to 39 more than there are types.
    flavor
        `"default"` is what measures best. `"paper"` is the method as published.
    {reference_batch_key}
    {include}
    mask_var
        The genes to use in place of the markers: a boolean array, or the name of such a column of `var`.
    alpha
        The weight that draws cells to their type's centroid. Lists for this and the next three make a grid, whose
        best point is chosen on a validation split. The units are the flavor's.
    beta
        The weight that pushes the centroids apart.
    gamma
        The weight that makes the usage sparse.
    delta
        The weight that keeps factors from sharing genes.
    weights
        How the weights of cells adapt. `"trust"` lowers those whose label is doubted. `"difficulty"` raises those of
        outlying cells and confused types, as published. `"fixed"` leaves them alone.
    init
        The start: `"regulated"`, `"uniform"`, `"nndsvd"`, `"genes"` or `"cells"`.
    n_iter
        The number of iterations.
    {max_cells}
    {matrix}
    key_added
        The name to use for `cellmentor` in every slot. An earlier model or projection of that name is replaced.
    {n_jobs}
    {rng}
    {copy}

    Returns
    -------
    The copy if `copy=True`, or else `None`. Writes:

    `obsm["X_cellmentor"]` (cells x factors)
        Each cell's non-negative usage of the factors, found as for a query, without its label.
    `obsm["X_cellmentor_lda"]` (cells x (types + 19))
        The embedding for neighbours and clustering. Its last ten columns are zero, and kept for a
        query's own axes. Not with `flavor="paper"`.
    `varm["cellmentor"]` (genes x factors)
        A copy of W, with zero rows for the genes that are not used.
    `uns["cellmentor"]`
        The model, its `params`, and `loss` (iterations x terms). See :doc:`/model-format`.
    """
    check_writable(adata, copy=copy)
    check_free(adata, key_added, entries.MODEL)
    columns = read_reference_columns(adata, label_key, batch_key)
    check_ours(adata, obsm=[slots.factors(key_added), slots.discriminant(key_added)], varm=[key_added])
    for level in columns.hierarchy.levels:
        if level in slots.projection_columns(key_added) and is_ours(adata, "obs", level):
            raise ValueError(
                f"This fit would replace the projection that `obs[{level!r}]` belongs to. Pass another `key_added=`."
            )
    settings = resolve_settings(
        flavor,
        n_factors=n_factors,
        alpha=alpha,
        beta=beta,
        gamma=gamma,
        delta=delta,
        weights=weights,
        init=init,
        n_iter=n_iter,
    )
    generator = np.random.default_rng(rng)
    sample = shuffled_cells(
        adata, generator, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols, values=values, n_jobs=n_jobs
    )
    genes = GeneChoice(named_genes(sample.cells, include), np.ones(len(sample.cells.genes), dtype=bool))
    if mask_var is not None:
        given = genes.chosen | masked_genes(adata, sample.cells, mask_var)
        genes = GeneChoice(given, given)
    training = read_training(sample, columns, max_cells, n_jobs)
    types = learn_types(training, genes, settings, n_jobs)
    markers = marker_mask(types.fitter, settings)
    check_markers(training, markers, are_given=mask_var is not None)
    with threads(n_jobs) as pool:
        model, fit = fit_model(types, markers, settings, generator, pool)
        confusion, projector = types.confusion(pool), BlockProjector(model, model.profiles.is_expressed | markers)
    if fit.ran_away:
        report = inform if beta is None else warn
        report(f"`beta` pushed the types apart without bound, so it was lowered to {fit.penalty_weights.beta:.3g}.")
    colors = {name: color for level in columns.hierarchy.levels for name, color in stored_colors(adata, level).items()}
    named = NamedModel(
        model,
        model_id(model, sample.cells.genes),
        sample.cells.genes,
        training.names,
        columns.hierarchy.levels,
        training.label_tree,
        factor_names(model, training.names),
        settings.lda_embedding,
        confusion,
        np.array(list(colors.items()), dtype=object) if colors else None,
    )
    records = {**_records(fit), "doubted_share": types.label_noise, "class_sizes": training.reference.classes.sizes}
    n_cells = {"n_labelled_cells": training.n_labelled, "n_fitted_cells": len(training.rows)}
    _report(named, len(training.rows), by_batch=training.reference.batches.count > 1)
    del training, types  # The cells in memory.

    cells = sample.cells.on_genes(projector.measured)
    parts = list(cells.map(partial(project_block, projector), n_jobs=n_jobs, description="Projecting"))
    result = predict_query(model, projector, cells, parts, columns.batches, n_jobs)
    if n_empty := int((~result.projected.factors.any(axis=1)).sum()):
        warn(f"Cells with no counts on the model's genes, kept with zero factors: {n_empty:,}.")

    params = {
        "label_key": label_key if isinstance(label_key, str) else list(label_key),
        "batch_key": batch_key,
        "layer": layer,
        "use_raw": use_raw,
        "gene_symbols": gene_symbols,
        "flavor": flavor,
        "mask_var": mask_var,
        "include": [include] if isinstance(include, str) else list(include),
        "max_cells": max_cells,
        "rng": rng,
        "n_factors": model.basis.shape[1],
        **fit.penalty_weights._asdict(),
        "weights": settings.weights,
        "init": settings.init,
        "n_iter": settings.n_iter,
        **n_cells,
        **sample.cells.params(),
    }
    written = factor_slots(adata, key_added, named, result, gene_symbols)
    written["uns"][key_added] = {**MODEL_FORMAT.encode(named), **records, "params": recorded(**params)}
    return commit_ours(adata, copy=copy, **written)


def _report(named: NamedModel, n_cells: int, *, by_batch: bool) -> None:
    """Sum up the fit in a line, and warn if the labels cannot be learned."""
    sizes = named.confusion.sum(axis=1)
    recalls = named.confusion.diagonal()[sizes > 0] / sizes[sizes > 0]
    line = f"Learned {len(named.classes):,} types from {n_cells:,} cells: {len(named.factor_names)} factors"
    line += f" on {len(named.genes):,} markers."
    if len(recalls):
        line += f" In held-out {'batches' if by_batch else 'cells'}, a type's recall averages {recalls.mean():.0%}."
    inform(line)
    # Few cells of a type make its recall a matter of luck, so chance is judged on all cells together.
    by_chance = sizes @ named.confusion.sum(axis=0) / max(sizes.sum(), 1)
    if len(recalls) and named.confusion.trace() - by_chance < _LEAST_KAPPA * (sizes.sum() - by_chance):
        warn(
            "Held-out cells get their own label hardly more often than by chance, so these labels cannot be learned "
            "from these values. Check that the labels are in the order of the cells, and see `cms.get.validation`."
        )


def _records(fit: Factorisation) -> dict[str, Any]:
    """Return the tables that show how the fit went."""
    loss = pd.DataFrame(fit.loss).assign(total=[terms.total for terms in fit.loss])
    records: dict[str, Any] = {"loss": loss.set_axis((loss.index + 1).rename("iteration"))}
    if fit.trials:
        rows = [
            {**trial.penalty_weights._asdict(), "adaptive_round": trial.adaptive_round, "nmi": trial.nmi}
            for trial in fit.trials
        ]
        records["tuning"] = pd.DataFrame(rows)
    if fit.rank is not None:
        records["rank"] = rank_entry(fit.rank)
    return records
