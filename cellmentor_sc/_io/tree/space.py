"""Learning the space of a new tree from its first cohort."""

from __future__ import annotations

from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..._runtime import threads
from ..._tree.pca import principal_components
from ..._tree.ppca import fit_ppca
from ..._tree.scaling import even_sample, fit_scaling, quantiles
from ..matrix.blocks import stack
from ..matrix.source import Source
from .cache import Loaded, cached
from .columns import Columns, gene_columns
from .format import FeatureSpace, Params, SizeFactors
from .logs import ToLogs, stated_values
from .open import digest, pca_question
from .reader import Reading
from .values import LOGS, Values


def read_genes(
    adata: AnnData,
    source: Source,
    features: np.ndarray,
    values: Values | None,
    normalize: bool | None,
    n_jobs: int | None,
) -> tuple[Reading, SizeFactors | None]:
    """Decide how the genes become logs. Counts are normalised over all genes, also those that are no features."""
    _check_width(features)
    genes = pd.unique(np.concatenate([features, source.genes[source.genes != ""]]))
    columns = gene_columns(source, genes)
    summary = columns.summary(n_jobs)
    found, are_counts = summary.detect_scale()
    if normalize is None:
        normalize = are_counts and (values in {None, found} or {values, found} <= LOGS)
    if not normalize and len(genes) > len(features):
        columns = gene_columns(source, features)
        summary = columns.summary(n_jobs)
        found = summary.detect_scale()[0]
    columns.check(summary, adata.obs_names)

    values = stated_values(values or found, summary)
    if normalize and (values == "scaled" or summary.statistics.is_negative.any()):
        raise ValueError("`normalize=True`, but scaled or negative values have no total. Leave `normalize=` out.")
    to_logs = ToLogs(values, summary.usual_total if normalize else None, columns.copies, len(features))
    if not normalize:
        return Reading(columns, summary, to_logs), None
    sums = np.sum(list(columns.map(partial(_gene_sums, to_logs), n_jobs=n_jobs, task="Normalising")), axis=0)
    return Reading(columns, summary, to_logs), SizeFactors(genes, sums / max(np.count_nonzero(summary.n_values), 1))


def read_representation(
    adata: AnnData, columns: Columns, features: np.ndarray, values: Values, n_jobs: int | None
) -> Reading:
    """Check a matrix of `obsm`, which is never normalised."""
    _check_width(features)
    summary = columns.summary(n_jobs)
    columns.check(summary, adata.obs_names)
    return Reading(columns, summary, ToLogs(stated_values(values, summary), None, columns.copies, len(features)))


def _check_width(features: np.ndarray) -> None:
    if len(features) < 2:
        raise ValueError(f"A tree needs at least two named features, and there are {len(features)}. Select more.")


def _gene_sums(to_logs: ToLogs, block: sparse.csr_matrix) -> np.ndarray:
    linear = to_logs.linear(block)
    return np.bincount(linear.indices, np.fmax(linear.data, 0), minlength=linear.shape[1])


def fit_space(
    adata: AnnData,
    reading: Reading,
    params: Params,
    features: np.ndarray,
    size_factors: SizeFactors | None,
    limit: float,
    n_jobs: int | None,
) -> FeatureSpace:
    """Scale the first cohort and sum it up. Its scaled rows and its PCA are kept for the calls that follow."""
    logs = stack(list(reading.columns.map(reading.to_logs, n_jobs=n_jobs, task="Reading")))
    scaling = fit_scaling(logs, limit)
    if not scaling.spread > 1e-9 * np.abs(scaling.centre).max():
        raise ValueError(f"All rows of `{reading.columns.slot}` are the same, so there is nothing to split.")
    measured = reading.to_logs.measured
    targets = scaling.of_table(quantiles(logs[even_sample(reading.summary.sizes)])).astype(np.float32)
    loaded = Loaded(scaling(logs, measured), measured)
    del logs

    rows, positions = loaded.rows, np.arange(len(features))
    with threads(n_jobs):
        root = principal_components(rows, rows.everyone, positions, features, params.n_comps)
    loaded.remember(pca_question(rows.everyone, positions), lambda: root)
    space_id = digest(scaling.centre, np.array([scaling.spread, limit, params.n_comps]), features.astype(str))
    cached(adata, reading.columns, space_id, lambda: loaded)
    return FeatureSpace(space_id, params, features, size_factors, scaling, targets, fit_ppca(rows, root))
