"""Reading any AnnData in the space of a tree that exists."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from anndata import AnnData

from ..._messages import logger, warn
from ..._tree.rows import Rows
from ..matrix.blocks import stack
from ..matrix.source import resolve_source
from ..samples import are_samples, model_of_samples
from .columns import Columns, check_coverage, gene_columns, representation
from .format import FeatureSpace, Params
from .logs import ToLogs, later_values, stated_values
from .values import MatrixSummary, Values


@dataclass(frozen=True)
class Reading:
    """The tree's columns of a matrix, what they hold, and how they become logs."""

    columns: Columns
    summary: MatrixSummary
    to_logs: ToLogs

    def was_scaled_since(self, space: FeatureSpace) -> bool:
        """Tell whether most rows have negative values, although the first cohort had none."""
        return space.params.judged != "scaled" and bool(self.summary.statistics.is_negative.mean() > 0.5)


def find_columns(adata: AnnData, space: FeatureSpace, params: Params) -> Columns:
    """Find the tree's genes or factors where `params` says that they are."""
    if params.use_rep is not None:
        return _factor_columns(adata, space, params.use_rep)
    if params.on_samples:
        _check_samples(adata, params.model_id)
    source = resolve_source(adata, layer=params.layer, use_raw=params.use_raw, gene_symbols=params.gene_symbols)
    columns = gene_columns(source, space.features if space.size_factors is None else space.size_factors.genes)
    check_coverage(source, space.features, columns.copies[: len(space.features)] > 0)
    return columns


def start_reading(
    adata: AnnData, space: FeatureSpace, params: Params, *, values: Values | None = None, n_jobs: int | None = None
) -> Reading:
    """Check the values, and judge them unless they are stated. If `X` has been scaled, `raw` stands in for it."""
    columns = find_columns(adata, space, params)
    summary = columns.summary(n_jobs)
    columns.check(summary, adata.obs_names)
    if values is None:
        values = later_values(summary, space) if params.on_genes else params.values
    # Genes that are not there take their share of the total with them.
    total = None if space.size_factors is None else float(space.size_factors.means[columns.copies > 0].sum())
    reading = Reading(
        columns, summary, ToLogs(stated_values(values, summary), total, columns.copies, len(space.features))
    )
    if reading.was_scaled_since(space) and columns.slot == "X" and params.use_raw is None and adata.raw is not None:
        logger.warning("`X` is scaled, which the tree's values were not, so `raw` is read instead.")
        return start_reading(adata, space, replace(params, use_raw=True), n_jobs=n_jobs)
    return reading


def read_scaled(reading: Reading, space: FeatureSpace) -> Rows:
    """Read every row into memory, on the stored scale."""
    logs = stack(list(reading.columns.map(reading.to_logs, n_jobs=None, task="Reading")))
    return space.scaling(logs, reading.to_logs.measured)


def report_oddities(reading: Reading) -> None:
    """Tell the user of repeated genes, missing values and empty rows, which were all dealt with."""
    summary, slot = reading.summary, reading.columns.slot
    if n_repeated := np.count_nonzero(reading.columns.copies[: reading.to_logs.n_features] > 1):
        logger.warning("%d genes have several columns in `%s`, which were merged.", n_repeated, slot)
    if n_missing := int(summary.n_missing.sum()):
        logger.warning("%d values of `%s` are missing, and count as their feature's centre.", n_missing, slot)
    if reading.to_logs.total is not None and (n_empty := np.count_nonzero(summary.n_values == 0)):
        warn(f"{n_empty:,} rows of `{slot}` have no counts, so their leaf says nothing. Consider leaving them out.")


def params_for(
    adata: AnnData,
    first: Params,
    layer: str | None,
    use_raw: bool | None,
    gene_symbols: str | None,
    use_rep: str | None,
) -> Params:
    """Say where other data has its values: as stated, or else where the first cohort had them, if it has that slot."""
    if use_rep is not None and first.use_rep is None:
        raise ValueError(f"`use_rep={use_rep!r}`, but the tree was made on genes. Leave `use_rep=` out.")
    if layer is None and use_raw is None:
        layer = first.layer if first.layer is not None and first.layer in adata.layers else None
        use_raw = first.use_raw if adata.raw is not None else None
    var = adata.raw.var if use_raw and adata.raw is not None else adata.var
    if gene_symbols is None and first.gene_symbols in list(var.columns):
        gene_symbols = first.gene_symbols
    return replace(first, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols, use_rep=use_rep or first.use_rep)


def _check_samples(adata: AnnData, model_id: str | None) -> None:
    if not are_samples(adata):
        raise ValueError(
            "The tree was made on samples, each a summary of its cells, and these rows are not such samples. "
            "Pass the result of `cms.tl.aggregate_samples`."
        )
    if model_id not in {None, model_of_samples(adata)}:
        raise ValueError(
            "These samples were not aggregated from the CellMentor model whose factors the tree splits, so their "
            "factors mean something else. Project their cells with that model, and aggregate them again. If that was "
            "done, the record of it is gone: `anndata.concat` drops `uns` unless it is given `uns_merge='same'`."
        )


def _factor_columns(adata: AnnData, space: FeatureSpace, use_rep: str) -> Columns:
    columns, names, model_id = representation(adata, use_rep)
    if model_id != space.params.model_id:
        raise ValueError(
            f"`{columns.slot}` was not written by the CellMentor model whose factors the tree splits, so its columns "
            "mean something else. Project these cells with that model. To keep both, give each fit or projection "
            "its own `key_added=`; `cms.tl.apply_tree` finds such factors by `use_rep=`."
        )
    if columns.n_genes != len(space.features):
        raise ValueError(
            f"`{columns.slot}` has {columns.n_genes} columns, but the tree was made on {len(space.features)}. "
            "Compute it in the same way for both, or start a new tree with `cms.tl.vis_split`."
        )
    if np.isin(names, space.features).all():
        return replace(columns, positions=np.array([list(space.features).index(name) for name in names]))
    return columns
