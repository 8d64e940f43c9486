"""Learning the space of a new tree from its first cohort."""

from __future__ import annotations

from dataclasses import replace
from functools import partial, reduce

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..._runtime import threads
from ..._tree.pca import principal_components
from ..._tree.ppca import fit_ppca
from ..._tree.scaling import even_sample, fit_scaling, quantiles
from ..matrix.blocks import stack
from ..matrix.columns import Columns
from ..matrix.scale import SCALED_ABOVE, AnyValues, are_counts, detect_scale
from ..matrix.source import Source
from .cache import Loaded, cached
from .format import FeatureSpace, Params, SizeFactors
from .logs import ToLogs
from .open import digest, pca_question
from .reader import Reading

_GENES_DETECTED_IN_BULK = 8000


def read_genes(
    adata: AnnData,
    source: Source,
    features: np.ndarray,
    values: AnyValues | None,
    normalize: bool | None,
    n_jobs: int | None,
) -> tuple[Reading, SizeFactors | None]:
    """Decide how the genes become logs. Counts are normalised over all genes, also those that are no features."""
    source.check_names()
    _check_width(features)
    genes = pd.unique(np.concatenate([features, source.genes[source.genes != ""]]))
    columns = Columns.named(source, features if normalize is False else genes)
    statistics = columns.statistics(n_jobs)
    if normalize is None:
        normalize = are_counts(detect_scale(statistics), values)
    if not normalize and len(columns.genes) > len(features):
        columns = Columns.named(source, features)
        statistics = columns.statistics(n_jobs)
    reading = replace(Reading.of(adata, columns, statistics, values), n_features=len(features))
    if not normalize:
        reading.report(adata)
        return reading, None

    if reading.scale.values == "scaled" or statistics.negative_share > SCALED_ABOVE:
        raise ValueError("`normalize=True`, but scaled or negative values have no total. Leave `normalize=` out.")
    # Bulk libraries detect most genes, and are scaled to a million by custom.
    reading = replace(reading, total=1e6 if statistics.n_values.mean() >= _GENES_DETECTED_IN_BULK else 1e4)
    reading.report(adata)
    sums = columns.map_stored(partial(_gene_sums, reading.to_logs), n_jobs=n_jobs, description="Normalising")
    return reading, SizeFactors(genes, reduce(np.add, sums) / max(int(np.count_nonzero(statistics.n_values)), 1))


def read_representation(adata: AnnData, columns: Columns, values: AnyValues, n_jobs: int | None) -> Reading:
    """Check a matrix of `obsm`, which is never normalised."""
    _check_width(columns.genes)
    reading = Reading.of(adata, columns, columns.statistics(n_jobs), values)
    reading.report(adata)
    return reading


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
    logs = stack(list(reading.columns.map_stored(reading.to_logs, n_jobs=n_jobs, description="Reading")))
    scaling = fit_scaling(logs, limit)
    if not scaling.spread > 1e-9 * np.abs(scaling.centre).max():
        raise ValueError(f"All rows of `{reading.columns.source.slot}` are the same, so there is nothing to split.")
    measured = reading.to_logs.measured
    targets = scaling.of_table(quantiles(logs[even_sample(reading.statistics.sizes)])).astype(np.float32)
    loaded = Loaded(scaling(logs, measured), measured)
    del logs

    rows, positions = loaded.rows, np.arange(len(features))
    with threads(1):
        root = principal_components(rows, rows.everyone, positions, features, params.n_comps)
        ppca = fit_ppca(rows, root)
    loaded.remember(pca_question(rows.everyone, positions), lambda: root)
    space_id = digest(scaling.centre, np.array([scaling.spread, limit, params.n_comps]), features.astype(str))
    cached(adata, reading.columns, space_id, lambda: loaded)
    return FeatureSpace(space_id, params, features, size_factors, scaling, targets, ppca)
