"""Learning cell types: from labelled cells, a further study, several studies or lists of markers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from .._arguments import Matrix, Seed, Values, shared_parameters
from .._data import slots
from .._data.access import check_writable
from .._data.entries import StoredModel
from .._data.ownership import commit_ours
from .._nmf.init import Init
from .._nmf.settings import Flavor
from .._transfer.adata.extend import extend
from .._transfer.adata.fit import fit_reference
from .._transfer.adata.links import harmonize
from .._transfer.adata.markers import label_by_lists
from .._transfer.adata.training import MAX_CELLS, FitOptions
from ..datasets._models import AnyModel, find_model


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
    {reference_batch_key, include}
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
    {max_cells, matrix}
    key_added
        The name to use for `cellmentor` in every slot. An earlier model or projection of that name is replaced.
    {n_jobs, rng, copy}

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
    options = FitOptions(label_key, batch_key, max_cells, rng, mask_var, include, flavor)
    choices: dict[str, Any] = {
        "alpha": alpha,
        "beta": beta,
        "gamma": gamma,
        "delta": delta,
        "weights": weights,
        "init": init,
    }
    choices |= {"n_factors": n_factors, "n_iter": n_iter}
    matrix = Matrix(layer, use_raw, gene_symbols, values)
    return commit_ours(adata, copy=copy, **fit_reference(adata, options, choices, matrix, key_added, n_jobs))


@shared_parameters
def extend_model(
    model: AnyModel,
    adata: AnnData,
    label_key: str | Sequence[str],
    *,
    batch_key: str | None = None,
    max_cells: int | None = MAX_CELLS,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    values: Values | None = None,
    key: str | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> StoredModel:
    """Add a study, or a new type, to a model. The cells that the model was fitted on are not needed.

    Pass the whole study. Its cells of known types show its batch effect, which is then kept out of the new types.
    Without such cells, the call is refused. Neither `model` nor `adata` is changed.

    Parameters
    ----------
    model
        The AnnData that :func:`cellmentor` ran on, a model or the path of its file, or the name of a ready model.
    adata
        The further study: in memory, backed, lazy or on Dask.
    label_key
        The column of `obs` with its labels. A name that the model lacks is a new type. A cell with no label,
        `"Unknown"` or a coarse label gets its type from the model, or is left out if the model cannot tell.
        To put a new type under a coarse label, pass one column for each of the model's levels.
    batch_key
        The column of `obs` with the study's donors or batches.
    {max_cells, matrix, key, n_jobs, rng}

    Returns
    -------
    A new model, as from :func:`~cellmentor_sc.read_model`. It has its own id, factors and embedding, and no UMAP.
    """
    matrix = Matrix(layer, use_raw, gene_symbols, values)
    return extend(find_model(model, key), adata, FitOptions(label_key, batch_key, max_cells, rng), matrix, n_jobs)


@shared_parameters
def harmonize_labels(
    adata: AnnData,
    label_key: str,
    study_key: str,
    links: pd.DataFrame | None = None,
    *,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    values: Values | None = None,
    key_added: str = "harmonized",
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Give several studies one vocabulary, as nested columns for :func:`cellmentor`. See :doc:`/atlas`.

    Parameters
    ----------
    adata, label_key, study_key
        As in :func:`~cellmentor_sc.get.label_links`.
    links
        The table from that function, or your edit of it. By default the links are found first.
    {matrix}
    key_added
        The name to use for `harmonized` in every slot.
    {n_jobs, rng, copy}

    Returns
    -------
    The copy if `copy=True`, or else `None`. Writes:

    `obs["harmonized_1"]`, `obs["harmonized_2"]`, ... (cells)
        The labels from coarse to fine, each in the words of the earliest study that has it. A cell whose type another
        study divides has no value in the finer columns.
    `uns["harmonized"]`
        The names of these `columns`, and `params`.
    """
    matrix = Matrix(layer, use_raw, gene_symbols, values)
    check_writable(adata, copy=copy)
    results = harmonize(adata, label_key, study_key, links, matrix, key_added, n_jobs, rng)
    return commit_ours(adata, copy=copy, **results)


@shared_parameters
def label_from_markers(
    adata: AnnData,
    markers: Mapping[str, Iterable[str]],
    *,
    batch_key: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    values: Values | None = None,
    key_added: str = slots.MODEL,
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Label cells from lists of marker genes, by a model of the cells that show each list best. See :doc:`/atlas`.

    A list by which no group of cells stands out gets none, and cells that fit no list are `"Unknown"`.

    Parameters
    ----------
    adata
        At least 50 cells of more than one type: in memory, backed, lazy or on Dask.
    markers
        For each type, the genes that are high in it, as in `{"B": ["MS4A1", "CD79A", "CD79B"]}`.
    {reference_batch_key, matrix}
    key_added
        The name to use for `cellmentor` in every slot. An earlier model or projection of that name is replaced.
    {n_jobs, rng, copy}

    Returns
    -------
    The copy if `copy=True`, or else `None`. Writes `obs["cellmentor_label"]` and the other slots of :func:`project`,
    and the model in `uns["cellmentor"]`, whose `params` name any `absent_types`.
    """
    matrix = Matrix(layer, use_raw, gene_symbols, values)
    check_writable(adata, copy=copy)
    return commit_ours(adata, copy=copy, **label_by_lists(adata, markers, matrix, batch_key, key_added, n_jobs, rng))
