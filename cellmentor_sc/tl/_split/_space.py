"""Learning the space of a new tree from its first cohort."""

from __future__ import annotations

from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..._io.blocks import stack
from ..._io.source import Source
from ..._io.tree_cache import Loaded, cached
from ..._io.tree_columns import Columns, gene_columns
from ..._io.tree_format import Depth, Params, Space
from ..._io.tree_logs import ToLogs, stated_values
from ..._io.tree_reader import Reading
from ..._io.tree_values import LOGS, Values
from ..._runtime import threads
from ..._tree.pca import principal_components
from ..._tree.profile import fit_profile
from ..._tree.scaling import even_sample, fit_scaling, quantiles
from ._open import digest, pca_question


def read_genes(
    adata: AnnData,
    source: Source,
    features: np.ndarray,
    values: Values | None,
    normalize: bool | None,
    n_jobs: int | None,
) -> tuple[Reading, Depth | None]:
    """Decide how the genes become logs. Counts are normalised over all genes, also those that are no features."""
    _check_width(features)
    genes = pd.unique(np.concatenate([features, source.genes[source.genes != ""]]))
    columns = gene_columns(source, genes)
    census = columns.census(n_jobs)
    found, are_counts = census.judge()
    if normalize is None:
        normalize = are_counts and (values in {None, found} or {values, found} <= LOGS)
    if not normalize and len(genes) > len(features):
        columns = gene_columns(source, features)
        census = columns.census(n_jobs)
        found = census.judge()[0]
    columns.check(census, adata.obs_names)

    values = stated_values(values or found, census)
    if normalize and (values == "scaled" or census.survey.is_negative.any()):
        raise ValueError("`normalize=True`, but scaled or negative values have no total. Leave `normalize=` out.")
    to_logs = ToLogs(values, census.usual_total if normalize else None, columns.copies, len(features))
    if not normalize:
        return Reading(columns, census, to_logs), None
    sums = np.sum(list(columns.map(partial(_gene_sums, to_logs), n_jobs=n_jobs, task="Normalising")), axis=0)
    return Reading(columns, census, to_logs), Depth(genes, sums / max(np.count_nonzero(census.n_values), 1))


def read_representation(
    adata: AnnData, columns: Columns, features: np.ndarray, values: Values, n_jobs: int | None
) -> Reading:
    """Check a matrix of `obsm`, which is never normalised."""
    _check_width(features)
    census = columns.census(n_jobs)
    columns.check(census, adata.obs_names)
    return Reading(columns, census, ToLogs(stated_values(values, census), None, columns.copies, len(features)))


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
    depth: Depth | None,
    limit: float,
    n_jobs: int | None,
) -> Space:
    """Scale the first cohort and sum it up. Its scaled rows and its PCA are kept for the calls that follow."""
    logs = stack(list(reading.columns.map(reading.to_logs, n_jobs=n_jobs, task="Reading")))
    scaling = fit_scaling(logs, limit)
    if not scaling.spread > 1e-9 * np.abs(scaling.centre).max():
        raise ValueError(f"All rows of `{reading.columns.slot}` are the same, so there is nothing to split.")
    measured = reading.to_logs.measured
    targets = scaling.of_table(quantiles(logs[even_sample(reading.census.sizes)])).astype(np.float32)
    loaded = Loaded(scaling(logs, measured), measured)
    del logs

    rows, positions = loaded.rows, np.arange(len(features))
    with threads(n_jobs) as pool:
        root = principal_components(rows, rows.everyone, positions, features, params.n_comps, pool)
    loaded.remember(pca_question(rows.everyone, positions), lambda: root)
    space_id = digest(scaling.centre, np.array([scaling.spread, limit, params.n_comps]), features.astype(str))
    cached(adata, reading.columns, space_id, lambda: loaded)
    return Space(space_id, params, features, depth, scaling, targets, fit_profile(rows, root))
