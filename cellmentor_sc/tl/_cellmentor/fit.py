"""`tl.cellmentor`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from ..._docs import shared_parameters
from ..._io import slots
from ..._io.access import check_writable, recorded
from ..._io.matrix.sample import Seed, shuffled_cells
from ..._io.matrix.scale import Values
from ..._io.model.format import MODEL_FORMAT, rank_entry
from ..._io.model.query import predicted
from ..._io.model.results import factor_slots
from ..._io.model.training import MAX_CELLS, learn, read_reference_columns
from ..._io.ownership import check_ours, commit_ours, is_ours
from ..._io.stored import entries
from ..._messages import inform, warn
from ..._nmf.init import Init
from ..._nmf.settings import Flavor, resolve_settings
from ..._transfer.projection import BlockProjector, Projected
from ..._transfer.train import Fit


@shared_parameters
def cellmentor(
    adata: AnnData,
    label_key: str,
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
    """Learn non-negative gene programmes, and a classifier on them, from a labelled reference.

    Counts, normalised counts and their logs all give the same model. A parameter left at `None` takes its value from
    the flavor. :doc:`/cellmentor` has the equations.

    Parameters
    ----------
    adata
        The reference: in memory, backed, lazy or on Dask.
    {label_key}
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
        A signed view of the usage, for neighbours and clustering. Its last ten columns are zero, and kept for a
        query's own axes. Not with `flavor="paper"`.
    `varm["cellmentor"]` (genes x factors)
        A copy of W, with zero rows for the genes that are not used.
    `uns["cellmentor"]`
        The model, its `params`, and `loss` (iterations x terms). See :doc:`/model-format`.
    """
    check_writable(adata, copy=copy)
    entries.check_free(adata, key_added, entries.MODEL)
    columns = read_reference_columns(adata, label_key, batch_key)
    check_ours(adata, obsm=[slots.factors(key_added), slots.discriminant(key_added)], varm=[key_added])
    if label_key in slots.projection_columns(key_added) and is_ours(adata, "obs", label_key):
        raise ValueError(
            f"This fit would replace the projection that `obs[{label_key!r}]` belongs to. Pass another `key_added=`."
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
    learned = learn(
        adata,
        sample,
        columns,
        settings,
        generator,
        mask_var=mask_var,
        include=include,
        max_cells=max_cells,
        n_jobs=n_jobs,
    )
    fit = learned.fit
    if fit.ran_away:
        report = inform if beta is None else warn
        report(f"`beta` pushed the types apart without bound, so it was lowered to {fit.penalty_weights.beta:.3g}.")

    usage = Projected.joined(
        learned.cells.map(
            BlockProjector(fit.model.normalisation, fit.model.basis), n_jobs=n_jobs, description="Projecting"
        )
    )
    prediction = predicted(usage, fit.model, None if batch_key is None else columns.batches, n_jobs)
    if n_empty := int((usage.n_genes == 0).sum()):
        warn(f"Cells with no counts on the model's genes, kept with zero factors: {n_empty:,}.")

    params = {
        "label_key": label_key,
        "batch_key": batch_key,
        "layer": layer,
        "use_raw": use_raw,
        "gene_symbols": gene_symbols,
        "flavor": flavor,
        "mask_var": mask_var,
        "include": [include] if isinstance(include, str) else list(include),
        "max_cells": max_cells,
        "rng": rng,
        "n_factors": fit.model.basis.shape[1],
        **fit.penalty_weights._asdict(),
        "weights": settings.weights,
        "init": settings.init,
        "n_iter": settings.n_iter,
        "n_labelled_cells": learned.training.n_labelled,
        "n_fitted_cells": len(learned.rows),
        **sample.cells.params(),
    }
    written = factor_slots(adata, key_added, learned.model, usage, prediction, gene_symbols)
    written["uns"][key_added] = {
        **MODEL_FORMAT.encode(learned.model),
        **_evidence(fit),
        "class_sizes": learned.training.classes.sizes,
        "params": recorded(**params),
    }
    return commit_ours(adata, copy=copy, **written)


def _evidence(fit: Fit) -> dict[str, Any]:
    """Return the tables that show how the fit went."""
    loss = pd.DataFrame(fit.loss).assign(total=[terms.total for terms in fit.loss])
    evidence: dict[str, Any] = {
        "loss": loss.set_axis((loss.index + 1).rename("iteration")),
        "doubted_share": fit.label_noise,
    }
    if fit.trials:
        rows = [
            {**trial.penalty_weights._asdict(), "adaptive_round": trial.adaptive_round, "nmi": trial.nmi}
            for trial in fit.trials
        ]
        evidence["tuning"] = pd.DataFrame(rows)
    if fit.rank is not None:
        evidence["rank"] = rank_entry(fit.rank)
    return evidence
