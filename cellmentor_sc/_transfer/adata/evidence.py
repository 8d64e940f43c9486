"""Reading a projected query again, group by group, and setting its genes beside the model's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..._arguments import Matrix, whole_number
from ..._data import entries, slots
from ..._data.access import check_adata, in_memory
from ..._data.classes import Classes
from ..._data.csr import row_totals
from ..._data.entries import StoredModel
from ..._data.matrix.cells import Cells, read_cells
from ..._data.matrix.columns import Columns
from ..._data.matrix.reader import choose_source
from ..._data.obs import MOST_TYPES, Labels, check_has_groups, group_name, read_batches
from ..._messages import quoted
from ..._runtime import threads
from ..evidence import KINDS, Expression, gene_scores
from ..gene_sums import DETECTED, SHARES, VALUES, gene_sums
from ..profiles import Profiles
from ..unmeasured import padding_groups
from .clusters import Clusters, read_clusters
from .format import MODEL_FORMAT, NamedModel
from .query import shown_genes
from .results import read_projection
from .suitability import measured_genes

Groups = str | int | Sequence[str | int]


@dataclass(frozen=True)
class Evidence:
    """A row for each gene, and one for each group that was asked for."""

    genes: pd.DataFrame
    groups: pd.DataFrame


def read_evidence(
    query: AnnData,
    model: AnnData | StoredModel,
    groupby: str | None,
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

    batch_key = record["params"].get("batch_key")
    batches = read_batches(query, batch_key) if batch_key in query.obs.columns else None
    cells, n_detected = _read_again(query, named, record, matrix, batches, n_jobs)
    profiles = named.model.profiles.on_genes(pd.Index(named.profile_genes).isin(cells.genes))
    # Without batches, a group may lack genes of its own, since joined studies tend to cluster apart.
    studies = Classes.of(clusters.groups.codes) if batches is None else batches.classes
    observed = _expression(cells, n_detected, profiles, clusters, studies)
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
    about = {
        "size": clusters.classes.sizes,
        "is_known": found.is_known,
        "rival": rivals,
        "lineage": clusters.lineages(query),
    }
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
    named: NamedModel,
    record: Mapping[str, Any],
    matrix: Matrix,
    batches: Labels | None,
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
    source = choose_source(query, had, Matrix(layer, use_raw, symbols))
    source.check_names(had)
    is_as_stated = params.get("values_stated") and source.slot == params["matrix"]
    values = matrix.values or (params["values"] if is_as_stated else None)
    columns = Columns.named(source, named.profile_genes)
    measured_genes(query, source, named, None)
    columns = columns.on_genes(columns.copies > 0)
    cells, parts = read_cells(
        query,
        columns,
        lambda linear: np.diff(linear.indptr),
        values=values,
        batches=batches,
        n_jobs=n_jobs,
        task="Checking",
    )
    return cells, np.concatenate(parts)


def _expression(
    cells: Cells, n_detected: np.ndarray, profiles: Profiles, clusters: Clusters, batches: Classes
) -> Expression:
    """Average each gene over the cells of each group in which it was measured, on the reference's scale."""
    is_seen = np.zeros((batches.count, len(cells.genes)), dtype=bool)
    for present, bits in cells.map(shown_genes, batches.codes, task="Reading cells"):
        is_seen[present] |= np.unpackbits(bits, axis=1, count=len(cells.genes)).view(bool)

    codes = np.where(n_detected > 0, clusters.groups.codes, -1).astype(np.int64)
    sizes, coverage = np.zeros((len(clusters.groups.categories), len(cells.genes)), np.float32), np.ones(len(codes))
    for members, is_padding in padding_groups(profiles.detection, is_seen, np.bincount(batches.codes, n_detected)):
        rows = np.isin(batches.codes, members) & (codes >= 0)
        sizes += np.outer(np.bincount(codes[rows], minlength=len(sizes)), ~is_padding)
        # The genes that a query lacks take their share of the total with them.
        coverage[rows] = max(profiles.shares[:, ~is_padding].sum(axis=1).mean(), 1e-6)

    sums = np.zeros((3, *sizes.shape), dtype=np.float32)
    for present, part in cells.map(_sums, codes, coverage, wanted=codes >= 0, task="Summing"):
        sums[:, present] += part
    means, detection, shares = sums / np.maximum(sizes, 1)
    return Expression(sizes, means, detection, shares)


def _sums(linear: sparse.csr_matrix, codes: np.ndarray, coverage: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sums = gene_sums(linear, Classes.of(codes), totals=row_totals(linear) / coverage)
    return np.unique(codes), sums[[VALUES, DETECTED, SHARES]].astype(np.float32)
