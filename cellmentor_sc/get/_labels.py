"""Tables of labels: how sure they are, the evidence for them, and their links between studies."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData

from .._arguments import Matrix, Seed, Values, one_of, shared_parameters
from .._data import slots
from .._data.access import check_adata, in_memory
from .._data.classes import Classes
from .._data.obs import check_has_groups
from .._transfer.adata.clusters import read_clusters
from .._transfer.adata.evidence import Groups, read_evidence
from .._transfer.adata.format import MODEL_FORMAT
from .._transfer.adata.links import find_links, read_study_types
from .._transfer.adata.results import checked_probabilities, read_projection
from ..datasets._models import AnyModel, find_model


@shared_parameters
def clusters(query: AnnData, groupby: str, *, key: str | None = None) -> pd.DataFrame:
    """Show how well the cells of each cluster agree on its label.

    Parameters
    ----------
    query
        Cells that :func:`~cellmentor_sc.tl.project` has labelled.
    groupby
        The column of `obs` with the clusters, such as `"leiden"`. Cells with a missing value there are left out.
    {key}

    Returns
    -------
    A row for each cluster:

    `size`
        Its cells.
    `label`
        The one that :func:`~cellmentor_sc.tl.label_clusters` gives it.
    `purity`
        The share of its cells that have this label, or a finer one below it.
    `runner_up`
        The other label that most of its cells match, or the next likeliest if none does. For an Unknown cluster, its
        best match.
    `unknown_share`
        The share of its cells that are Unknown.
    `lineage`
        The broad lineage that most of its cells have, whatever their label; missing if there is none.
    """
    check_adata(query, "query")
    found = read_clusters(query, read_projection(query, key), groupby)
    check_has_groups(found.groups, groupby)
    is_known, matches = found.consensus.is_known, found.matches
    runners_up = np.where(is_known, found.rivals(), matches)
    table = {
        "size": found.classes.sizes,
        "label": np.where(is_known, matches, slots.UNKNOWN),
        "purity": found.purities(query),
        "runner_up": pd.Series(runners_up).where(found.has_counts & (runners_up != "")).array,
        "unknown_share": found.consensus.unknown_shares,
        "lineage": pd.Series(found.lineages(query)).mask(lambda names: names == "").array,
    }
    return pd.DataFrame(table, found.groups.categories.rename(groupby))


@shared_parameters
def probabilities(query: AnnData, *, level: str | None = None, key: str | None = None) -> pd.DataFrame:
    """Return each cell's probability of each type, under their names.

    They add up to 1 in an Unknown cell too: they say which of the reference's types is nearest, and not how near.

    Parameters
    ----------
    query
        Cells that :func:`~cellmentor_sc.tl.project` has labelled.
    level
        With coarse and fine labels, the reference's column whose labels to add them up for. A type that has no label
        so fine keeps its own. By default, the finest.
    {key}

    Returns
    -------
    Cells x labels.
    """
    check_adata(query, "query")
    projection = read_projection(query, key)
    checked_probabilities(query, projection)
    if level is None:
        return pd.DataFrame(projection.probabilities, query.obs_names, projection.classes, copy=True)
    levels = list(in_memory(query.uns[slots.projection(projection.key)]).get("levels", []))
    codes, names = pd.factorize(projection.label_tree.at(levels.index(one_of("level", level, levels))))
    sums = Classes(codes, len(names)).sums(projection.probabilities.T).T
    return pd.DataFrame(np.minimum(sums, 1).astype(np.float32), query.obs_names, names)


@shared_parameters
def validation(model: AnyModel, *, key: str | None = None) -> pd.DataFrame:
    """Show how well a model tells its reference's types apart, on cells that were held out of its fit.

    With `batch_key`, whole batches were held out. Cells of another study are harder, so read this as an upper bound.

    Parameters
    ----------
    model
        The AnnData that :func:`~cellmentor_sc.tl.cellmentor` ran on, or any other model that
        :func:`~cellmentor_sc.tl.project` takes.
    {key}

    Returns
    -------
    A row for each of the finest types:

    `cells`
        Its cells that were held out. A type with fewer than three has none, and missing values in the other columns.
    `precision`
        The share of the cells called this type that have its label; missing if none was.
    `recall`
        The share of its cells that were called this type.
    `confused_with`
        The type that the others were most often called; missing if there are none.
    `held_out`
        `"batches"` if whole batches were held out, or `"cells"` if there is no `batch_key` or only one batch has the
        type. Missing for a model of an older format.
    """
    named = MODEL_FORMAT.decode(find_model(model, key).content)
    counts = pd.DataFrame(named.confusion, pd.Index(named.classes, name="type"), named.classes)
    cells, right = counts.sum(axis=1), pd.Series(named.confusion.diagonal(), counts.index)
    wrong = counts - np.diag(right)
    table = {
        "cells": cells,
        "precision": (right / counts.sum(axis=0).to_numpy()).where(cells > 0),
        "recall": right / cells,
        "confused_with": wrong.idxmax(axis=1).where(cells > right),
    }
    by_batch = named.held_out_by_batch
    held_out = np.nan if by_batch is None else np.where(by_batch, "batches", "cells")
    return pd.DataFrame(table).assign(held_out=pd.Series(held_out, counts.index, dtype=object).where(cells > 0))


@shared_parameters
def evidence(
    query: AnnData,
    model: AnyModel,
    groupby: str | None = None,
    *,
    groups: Groups | None = None,
    n_genes: int | None = 10,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    values: Values | None = None,
    key: str | None = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """List the genes that speak for and against the label of each cluster.

    A group is set beside the reference's cells of its label, or of its best match if it is mostly Unknown. What the
    groups with other labels show too is put down to the platform or the condition, so pass the whole query, and choose
    by `groups`. Only genes that both sides have measured are judged. See :doc:`/evidence`.

    Parameters
    ----------
    {evidence}
    n_genes
        The most genes of each kind for each group. `None` lists all.
    {matrix_again, key, n_jobs}

    Returns
    -------
    A row for each group and gene, with the strongest of each kind first:

    `group`, `gene`
        The gene is named as in the model.
    `kind`
        `"supports"` if it is higher in the type than in the runner-up, and the group has it too; `"missing"` for a
        marker of the type that the group lacks; `"unexpected"` if the group has far more of it than the type.
    `score`
        The log2 fold change, times the share of cells that show the gene on the higher side.
    `query_mean`, `reference_mean`, `runner_up_mean`
        The mean of log1p of counts per 10,000: in the group, in its type, and in the runner-up.
    `query_detection`, `reference_detection`
        The share of cells that show the gene.
    `reference_type`, `runner_up`
        The labels that the group is set beside.
    """
    matrix = Matrix(layer, use_raw, gene_symbols, values)
    model = model if isinstance(model, AnnData) else find_model(model)
    return read_evidence(query, model, groupby, groups, n_genes, matrix, key, n_jobs).genes


@shared_parameters
def label_links(
    adata: AnnData,
    label_key: str,
    study_key: str,
    *,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    values: Values | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Match the cell types of several studies by their expression, without reading their names. See :doc:`/atlas`.

    Parameters
    ----------
    adata
        The studies, as `anndata.concat` joins them. Each may have its own scale and, with `join="outer"`, genes.
    label_key
        The column of `obs` with each study's own names for its types.
    study_key
        The column of `obs` with each cell's study.
    {matrix, n_jobs, rng}

    Returns
    -------
    A row for each link: `study`, `label`, `relation` (`"same"`, `"contains"` or `"within"`), `other_study`,
    `other_label`, and a `score` from 0 to 1. `study` is the earlier among the categories of `study_key`.
    """
    matrix = Matrix(layer, use_raw, gene_symbols, values)
    return find_links(adata, read_study_types(adata, label_key, study_key), matrix, n_jobs, rng)
