"""Learning the space of a new tree from its first cohort."""

from dataclasses import replace
from functools import partial, reduce

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..._arguments import AnyValues
from ..._data.matrix.columns import Columns
from ..._data.matrix.scale import SCALED_ABOVE, are_counts, detect_scale
from ..._data.matrix.source import Source
from ..._data.obs import Labels
from ..._messages import inform, quoted
from ..._runtime import threads
from ..calibration.batches import keep_mixes
from ..calibration.cohort import fit_cohort
from ..pca import Components, principal_components
from ..rows import Rows
from ..scaling import Scaling, even_sample, fit_scaling, variances_within
from .cache import Loaded, cached
from .format import FeatureSpace, Params, SizeFactors
from .open import digest, pca_question
from .reader import BULK_TOTAL, Reading, ToLogs, read_logs, with_counts_under_logs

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
    totals, were_equal = statistics.totals, None
    if normalize is None:
        found = with_counts_under_logs(detect_scale(statistics), columns, values)
        normalize = are_counts(found, values)
        # TPM stays as it is, but a later cohort in FPKM or counts can then be brought to the same total.
        if not normalize and (values or found.values) == "linear" and np.ptp(totals) < 1e-3 * totals[0]:
            normalize = were_equal = True
    if not normalize and len(columns.genes) > len(features):
        columns = Columns.named(source, features)
        statistics = columns.statistics(n_jobs)
    reading = replace(Reading.of(adata, columns, statistics, values), n_features=len(features))
    if not normalize:
        reading.report(adata)
        return reading, None

    if reading.scale.values == "scaled" or statistics.negative_share > SCALED_ABOVE:
        raise ValueError("`normalize=True`, but scaled or negative values have no total. Leave `normalize=` out.")
    total = BULK_TOTAL if statistics.n_values.mean() >= _GENES_DETECTED_IN_BULK else 1e4
    reading = replace(reading, total=None if were_equal else total)
    reading.report(adata)
    sums = columns.map_stored(partial(_gene_sums, reading.to_logs), n_jobs=n_jobs, task="Normalising")
    means = reduce(np.add, sums) / max(int(np.count_nonzero(statistics.n_values)), 1)
    return reading, SizeFactors(genes, means, were_equal)


def most_variable(reading: Reading, count: int, batches: Labels | None, n_jobs: int | None) -> np.ndarray:
    """Return the `count` features whose logs vary most within batches, in the order that they had."""
    variances = variances_within(read_logs(reading, n_jobs), None if batches is None else batches.codes)
    low, high = np.quantile(variances, [0.1, 0.9])
    if batches is None and high - low < 0.02 * high:
        raise ValueError(
            f"`n_top_genes={count}`, but the genes all have the same variance, as z-scores do. "
            "Pass unscaled values by `layer=`, or choose the genes by `mask_var=`."
        )
    features = reading.columns.genes[: reading.n_features]
    return features[np.sort(np.lexsort((features.astype(str), -variances))[:count])]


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
    batches: Labels | None,
    limit: float,
    n_jobs: int | None,
) -> FeatureSpace:
    """Scale the first cohort and sum it up. Its scaled rows and its PCA are kept for the calls that follow."""
    logs, codes = read_logs(reading, n_jobs), None if batches is None else batches.codes
    scaling = fit_scaling(logs, limit, codes)
    if not scaling.spread > 1e-9 * np.abs(scaling.centre).max():
        raise ValueError(f"All rows of `{reading.columns.source.slot}` are the same, so there is nothing to split.")
    measured, positions = reading.to_logs.measured, np.arange(len(features))

    def scaled() -> tuple[Rows, Components]:
        rows = scaling(logs, measured, codes)
        return rows, principal_components(rows, rows.everyone, positions, features, params.n_comps)

    with threads(1):
        rows, root = scaled()
        if batches is not None and (other := _with_own_mixes(scaling, rows, root, batches)) is not scaling:
            scaling = other
            rows, root = scaled()
        chosen = np.flatnonzero(even_sample(reading.statistics.sizes, 0))
        cohort = fit_cohort(rows, root, chosen, scaling, on_genes=params.on_genes)
    loaded = Loaded(rows, measured)
    loaded.remember(pca_question(rows.everyone, positions), lambda: root)
    centres = scaling.centre if scaling.batch_centres is None else scaling.batch_centres
    space_id = digest(centres, np.array([scaling.spread, limit, params.n_comps]), features.astype(str))
    cached(adata, reading.columns, space_id, codes, lambda: loaded)
    names = None if batches is None else batches.names
    return FeatureSpace(
        **vars(cohort), id=space_id, params=params, features=features, size_factors=size_factors, batches=names
    )


def _with_own_mixes(scaling: Scaling, rows: Rows, root: Components, batches: Labels) -> Scaling:
    kept, is_confounded = keep_mixes(scaling, rows, root, batches.codes)
    if is_confounded.any():
        raise ValueError(
            f"The rows of {quoted(batches.names[is_confounded])} seem to have both another mix of subtypes than the "
            "largest batch and another scale, so centring them would erase subtypes. Start the tree on the broadest "
            "batch alone, and place the others by `cms.tl.apply_tree(..., batch_key=)`."
        )
    if kept is not scaling:
        inform(
            "Some batches are small or have another mix of subtypes. They keep the differences that subtypes explain."
        )
    return kept
