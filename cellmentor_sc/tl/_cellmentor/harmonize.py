"""`tl.harmonize_labels` and `tl.label_from_markers`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import pandas as pd
from anndata import AnnData

from ..._arguments import Matrix, Seed, Values
from ..._data import slots
from ..._docs import shared_parameters
from ..._transfer.adata.links import harmonize
from ..._transfer.adata.markers import label_by_lists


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
    {n_jobs}
    {rng}
    {copy}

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
    return harmonize(adata, label_key, study_key, links, matrix, key=key_added, n_jobs=n_jobs, rng=rng, copy=copy)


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
        For each type, the genes that are high in it, as in `{{"B": ["MS4A1", "CD79A", "CD79B"]}}`.
    {reference_batch_key}
    {matrix}
    key_added
        The name to use for `cellmentor` in every slot. An earlier model or projection of that name is replaced.
    {n_jobs}
    {rng}
    {copy}

    Returns
    -------
    The copy if `copy=True`, or else `None`. Writes `obs["cellmentor_label"]` and the other slots of :func:`project`,
    and the model in `uns["cellmentor"]`, whose `params` name any `absent_types`.
    """
    matrix = Matrix(layer, use_raw, gene_symbols, values)
    return label_by_lists(adata, markers, matrix, batch_key=batch_key, key=key_added, n_jobs=n_jobs, rng=rng, copy=copy)
