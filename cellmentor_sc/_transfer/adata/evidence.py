"""Reading a projected query again, group by group, and setting its genes beside the model's."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..._arguments import whole_number
from ..._data import entries, slots
from ..._data.access import check_adata, in_memory, obs_column
from ..._data.entries import StoredModel
from ..._data.matrix.blocks import Block, map_blocks
from ..._data.matrix.cells import Cells, read_cells
from ..._data.matrix.columns import Columns
from ..._data.matrix.reader import choose_source
from ..._data.matrix.scale import Values
from ..._data.obs import MOST_TYPES, as_groups, check_has_groups, group_name
from ..._messages import quoted
from ..._nmf.normalisation import TOTAL, log_normalise, row_totals
from ..._runtime import threads
from ..evidence import KINDS, Expression, gene_scores
from ..profiles import Profiles
from ..unmeasured import padding_groups
from .clusters import Clusters, read_clusters
from .format import MODEL_FORMAT, NamedModel
from .results import read_projection
from .suitability import measured_genes

Groups = str | int | Sequence[str | int]


@dataclass(frozen=True)
class Matrix:
    """What the user has said of the matrix to read. The rest is as the projection had it."""

    layer: str | None
    use_raw: bool | None
    gene_symbols: str | None
    values: Values | None


@dataclass(frozen=True)
class Evidence:
    """A row for each gene, and one for each group that was asked for."""

    genes: pd.DataFrame
    groups: pd.DataFrame


def read_evidence(
    query: AnnData,
    model: AnnData | StoredModel,
    groupby: str | None,
    *,
    groups: Groups | None,
    n_genes: int | None,
    matrix: Matrix,
    key: str | None,
    n_jobs: int | None,
) -> Evidence:
    """Judge every group, since each is the background of the others, and list those that were asked for."""
    check_adata(query, "query")
    if n_genes is not None:
        whole_number("n_genes", n_genes)
    projection = read_projection(query, key)
    record = in_memory(query.uns[slots.projection(projection.key)])
    named = _model_of(model, record.get("model_id"))
    groupby = slots.label(projection.key) if groupby is None else groupby
    clusters = read_clusters(query, projection, groupby, most=MOST_TYPES)
    check_has_groups(clusters.groups, groupby)
    names, found = clusters.groups.categories, clusters.consensus
    chosen = _positions(groups, names, groupby)

    cells, n_detected = _read_again(query, model, named, record, matrix, n_jobs)
    profiles = named.model.profiles.on_genes(pd.Index(named.profile_genes).isin(cells.genes))
    batches = _batches(query, record["params"].get("batch_key"), clusters)
    observed = _expression(cells, n_detected, profiles, clusters, batches, n_jobs)
    matches, rivals = clusters.matches, clusters.rivals()
    with threads(1):
        own, rival = (Expression.of_mixtures(profiles, clusters.votes_within(labels)) for labels in (matches, rivals))
    by_group = gene_scores(observed, own, rival, profiles, matches, found.is_known)
    listed = [_strongest(scores, n_genes) for scores in by_group]
    kinds, genes, scores = map(np.concatenate, zip(*(listed[group] for group in chosen), strict=True))
    rows = np.repeat(chosen, [len(listed[group][0]) for group in chosen])
    table = {
        "group": pd.Categorical(names[rows], names[chosen]),
        "gene": cells.genes[genes],
        "kind": pd.Categorical.from_codes(kinds, KINDS),
        "score": scores,
        "query_mean": observed.means[rows, genes],
        "reference_mean": own.means[rows, genes],
        "runner_up_mean": np.where(rivals[rows] == "", np.nan, rival.means[rows, genes]),
        "query_detection": observed.detection[rows, genes],
        "reference_detection": own.detection[rows, genes],
        "reference_type": matches[rows],
        "runner_up": pd.Series(rivals[rows]).mask(rivals[rows] == ""),
    }
    about = {"size": clusters.classes.sizes, "is_known": found.is_known, "rival": rivals}
    about["match"] = np.where(clusters.has_counts, matches, "")
    return Evidence(pd.DataFrame(table), pd.DataFrame(about, names.rename(groupby)).iloc[chosen])


def _model_of(model: AnnData | StoredModel, model_id: str | None) -> NamedModel:
    keys: Sequence[str | None] = entries.stored_keys(model, entries.MODEL) if isinstance(model, AnnData) else []
    for found in (entries.find(model, entries.MODEL, key) for key in keys or [None]):
        if found.content.get("id") == model_id:
            return MODEL_FORMAT.decode(found.content)
    raise ValueError(
        "`query` was not labelled by this model. Pass the model that labelled it, name another projection by `key=`, "
        "or run `cms.tl.project(query, model)` first."
    )


def _positions(groups: Groups | None, names: pd.Index, groupby: str) -> np.ndarray:
    if groups is None:
        return np.arange(len(names))
    wanted = list(dict.fromkeys(map(group_name, np.atleast_1d(np.asarray(groups, dtype=object)))))
    if (absent := [name for name in wanted if name not in names]) or not wanted:
        found = f"names {quoted(absent)}" if absent else "is empty"
        raise KeyError(f"`groups` {found}, but the groups of `obs[{groupby!r}]` are {quoted(names, 12)}.")
    return np.asarray(names.get_indexer(wanted))


def _strongest(scores: np.ndarray, n_genes: int | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    order = np.argsort(-scores, axis=1, kind="stable")[:, :n_genes]
    kinds, ranks = np.nonzero(np.take_along_axis(scores, order, axis=1) > 0)
    return kinds, order[kinds, ranks], scores[kinds, order[kinds, ranks]]


def _read_again(
    query: AnnData,
    model: AnnData | StoredModel,
    named: NamedModel,
    record: Mapping[str, Any],
    matrix: Matrix,
    n_jobs: int | None,
) -> tuple[Cells, np.ndarray]:
    """Check the cells on every gene that the reference measured, and count the genes that each one shows."""
    params, layer, use_raw = record["params"], matrix.layer, matrix.use_raw
    if layer is None and use_raw is None and (slot := params["matrix"]) != "X":
        layer, use_raw = next((name for name in query.layers if slot == f"layers[{name!r}]"), None), slot == "raw"
        if layer is None and not use_raw:
            raise KeyError(f"The projection read `{slot}`, which is gone. Choose the values by `layer=` or `use_raw=`.")
    # On these genes, `raw` takes the place of `X` only if that has been scaled or cut down since.
    had = np.setdiff1d(named.genes, record["missing_genes"])
    symbols = params.get("gene_symbols") if matrix.gene_symbols is None else matrix.gene_symbols
    source = choose_source(query, had, layer=layer, use_raw=use_raw, gene_symbols=symbols)
    source.check_names(had)
    measured_genes(query, source, named, model)
    is_as_stated = params.get("values_stated") and source.slot == params["matrix"]
    values = matrix.values or (params["values"] if is_as_stated else None)
    columns = Columns.named(source, named.profile_genes)
    cells, parts = read_cells(
        query, columns.on_genes(columns.copies > 0), _n_detected, values=values, n_jobs=n_jobs, description="Checking"
    )
    return cells, np.concatenate(parts)


def _n_detected(linear: sparse.csr_matrix) -> np.ndarray:
    return np.diff(linear.indptr)


def _batches(query: AnnData, batch_key: str | None, clusters: Clusters) -> np.ndarray:
    """Return the sets of cells that may lack genes of their own. Joined studies tend to cluster apart."""
    has_batches = batch_key is not None and batch_key in query.obs.columns
    batches = as_groups(obs_column(query, str(batch_key), "batch_key")) if has_batches else clusters.groups
    return np.unique(batches.codes, return_inverse=True)[1]


def _expression(
    cells: Cells,
    n_detected: np.ndarray,
    profiles: Profiles,
    clusters: Clusters,
    batches: np.ndarray,
    n_jobs: int | None,
) -> Expression:
    """Average each gene over the cells of each group in which it was measured, on the reference's scale."""
    read = partial(map_blocks, cells.source.rows, n_jobs=n_jobs, description="Reading cells")
    linear, is_seen = cells.on_block(sparse.csr_matrix), np.zeros((batches.max() + 1, len(cells.genes)), dtype=bool)
    for shown in read(partial(_shown, linear), batches):
        is_seen[shown] = True

    codes = np.where(n_detected > 0, clusters.groups.codes, -1).astype(np.int64)
    sizes, coverage = np.zeros((len(clusters.groups.categories), len(cells.genes)), np.float32), np.ones(len(codes))
    for members, is_padding in padding_groups(profiles.detection, is_seen, np.bincount(batches, n_detected)):
        rows = np.isin(batches, members) & (codes >= 0)
        sizes += np.outer(np.bincount(codes[rows], minlength=len(sizes)), ~is_padding)
        # The genes that a query lacks take their share of the total with them.
        coverage[rows] = max(profiles.shares[:, ~is_padding].sum(axis=1).mean(), 1e-6)

    sums = np.zeros((3, *sizes.shape), dtype=np.float32)
    for parts in read(partial(_sums, linear), codes, coverage, wanted=codes >= 0):
        for total, part in zip(sums, parts, strict=True):
            total[part.row, part.col] += part.data
    means, detection, shares = sums / np.maximum(sizes, 1)
    return Expression(sizes, means, detection, shares)


def _by_group(codes: np.ndarray, values: sparse.csr_matrix) -> sparse.coo_matrix:
    rows = np.flatnonzero(codes >= 0)
    members = sparse.csr_matrix((np.ones(len(rows)), (codes[rows], rows)), (max(codes.max() + 1, 1), len(codes)))
    return (members @ values).tocoo()


def _shown(read: Callable[[Block], sparse.csr_matrix], block: Block, batches: np.ndarray) -> tuple[np.ndarray, ...]:
    sums = _by_group(batches, read(block))
    return sums.row, sums.col


def _sums(
    read: Callable[[Block], sparse.csr_matrix], block: Block, codes: np.ndarray, coverage: np.ndarray
) -> list[sparse.coo_matrix]:
    linear = read(block)
    totals = np.maximum(row_totals(linear), 1e-30) / coverage
    shown = sparse.csr_matrix((np.ones_like(linear.data), linear.indices, linear.indptr), linear.shape)
    shares = sparse.diags(1 / totals) @ linear
    return [_by_group(codes, values) for values in (log_normalise(linear, TOTAL, totals), shown, shares)]
