"""Bulk samples and spots as linear values. Unlike cells, they come with missing values, and as logs of any kind."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..._arguments import Values, one_of
from ..._data.matrix.columns import Columns
from ..._data.matrix.reader import check_linear, check_rows, found_scale, report
from ..._data.matrix.row_statistics import LARGEST_LOG, RowStatistics
from ..._data.matrix.scale import CENTRED_ABOVE, LOG_SCALES, LOGS, Scale, are_counts

# Enough to learn a platform from. Of more, an even sample is taken.
_MOST_ROWS, _MOST_VALUES = 1000, 2e7
# The highest of a row's logs is less than this many times their mean, and the highest linear value more.
_PEAK_OF_LOGS = 30
_ROUND_TOTALS = (1, 100, 1e4, 1e6)
# Too high a base overshoots. Intensities, which may be log10, sum to less than the first, and TPM to the second.
_HIGHEST_TOTALS: dict[Values, float] = {"log10": 1e8, "log": 1.05e6}
# Nearly all of such a total is in so many genes.
_MAIN_GENES = 10_000


@dataclass(frozen=True)
class Mixtures:
    """All genes of a matrix, the model's first, and a `sample` of rows. Logs are of the values plus `pseudocount`."""

    columns: Columns
    values: Values
    pseudocount: float
    sample: sparse.csr_matrix

    def map(
        self, function: Callable[[sparse.csr_matrix], np.ndarray], genes: np.ndarray, n_jobs: int | None
    ) -> np.ndarray:
        """Return `function` of all linear rows, on the genes at some sorted positions."""
        columns = self.columns.on_genes(np.isin(np.arange(len(self.columns.genes)), genes))
        undo = partial(_linear, self.values, self.pseudocount)
        parts = columns.map_stored(lambda rows: function(undo(rows)), n_jobs=n_jobs, task="Deconvolving")
        return np.concatenate(list(parts))


def read_mixtures(
    adata: AnnData, own: Columns, abundance: np.ndarray, stated: Values | None, n_jobs: int | None
) -> Mixtures:
    """Check every row, and judge the values. `own` has the model's genes, and `abundance` their level in its types."""
    stated = None if stated is None else one_of("values", stated, LOG_SCALES)
    is_other, positions = (own.positions < 0) & (own.source.genes != ""), own.positions.copy()
    positions[is_other] = len(own.genes) + np.arange(is_other.sum())
    columns = Columns(own.source, np.concatenate([own.genes, own.source.genes[is_other]]), positions)
    statistics = columns.statistics(n_jobs)
    check_rows(adata, columns, statistics, allow_missing=True)
    stored, found = _even_sample(adata, columns, statistics, n_jobs), found_scale(adata, columns, statistics, stated)
    least = np.nanmin(stored.data, initial=0 if stored.nnz < np.prod(stored.shape) else np.inf)
    is_marked = not stated and {"mean", "std"} <= set(own.source.var.columns) and not are_counts(found, None)
    if is_marked or _is_centred(stored[:, np.flatnonzero(abundance >= np.quantile(abundance, 0.9))], least, statistics):
        raise ValueError(
            f"`{own.source.slot}` holds z-scores, ratios or other scaled values. They do not say how much of a gene a "
            "sample has, which is what its cells add up to. Pass counts, TPM, array intensities or their logs, by "
            "`layer=` or from the study's unscaled file." + " If it is not scaled, pass `values=`." * is_marked
        )
    is_plain = found and not found.is_assumed and found.values != "scaled"
    values = stated or cast("Values", found.values if found and is_plain else _guess(adata, stored, statistics, found))
    # The reader knows no negative logs.
    if not statistics.n_negative.any() or (values in LOGS and statistics.is_beyond_log.any()):
        check_linear(adata, columns, statistics, values, found)
    missing = [f"{n:,.0f} missing values are left out."] if (n := statistics.n_missing.sum(dtype=float)) else []
    report(own, Scale(values, is_assumed=not (stated or is_plain)), *missing)
    # A least value that many share is the log of 0. Else no gene is silent, and the usual 1 is taken if it fits.
    is_floor = least < 0 or (stored.data == least).sum() > stored.shape[0]
    pseudocount = float(np.exp(LOG_SCALES[values] * least)) if is_floor else 1.0
    return Mixtures(columns, values, pseudocount, _linear(values, pseudocount, stored))


def _linear(values: Values, pseudocount: float, rows: sparse.csr_matrix) -> sparse.csr_matrix:
    if values in LOGS:
        rows.data = np.exp(LOG_SCALES[values] * rows.data.clip(max=LARGEST_LOG)) - pseudocount
    rows.data = rows.data.clip(0)
    return rows


def _even_sample(adata: AnnData, columns: Columns, statistics: RowStatistics, n_jobs: int | None) -> sparse.csr_matrix:
    """Read every nth row by size, so that the choice does not depend on the order of the rows."""
    order = np.lexsort((pd.util.hash_array(np.asarray(adata.obs_names, dtype=object)), statistics.sizes))
    order = order[statistics.n_values[order] > 0]
    if not len(order):
        raise ValueError(f"`{columns.source.slot}` holds only zeros. Choose the values by `layer=` or `use_raw=True`.")
    step = math.ceil(max(len(order) / _MOST_ROWS, statistics.n_values.sum(dtype=float) / _MOST_VALUES))
    wanted = np.isin(np.arange(adata.n_obs), order[::step])
    blocks = columns.map_stored(lambda rows, kept: rows[kept], wanted, wanted=wanted, n_jobs=n_jobs, task="Reading")
    return sparse.vstack(list(blocks), format="csr")


def _is_centred(abundant: sparse.csr_matrix, least: float, statistics: RowStatistics) -> bool:
    """Logs are negative for rare genes only. Centred values are so for abundant ones too, or sum to 0 in a row."""
    is_negative = (abundant.data < 0) & (abundant.data > least)
    shares = np.bincount(abundant.tocoo().row, is_negative, abundant.shape[0]) / abundant.shape[1]
    is_balanced = (np.abs(statistics.totals) < 1e-4 * statistics.n_columns) & (statistics.n_negative > 0)
    return bool(shares.mean() > CENTRED_ABOVE or shares.max() > 2 * CENTRED_ABOVE or is_balanced.mean() > 0.5)


def _guess(adata: AnnData, stored: sparse.csr_matrix, statistics: RowStatistics, found: Scale | None) -> str:
    """Settle what the reader leaves open. It knows cells, whose logs are natural, never negative, and vary in total."""
    if (highest := np.median(statistics.maxima[statistics.n_values > 0])) > LARGEST_LOG:
        return "linear"
    if found and found.values in LOGS and "log1p" in adata.uns:
        return found.values
    data, room = np.nan_to_num(stored.data).clip(max=LARGEST_LOG), min(statistics.n_columns / _MAIN_GENES, 1)
    steps = np.unique(data)[:5]
    totals = {name: np.sum(np.expm1(by * data) if by else data) / stored.shape[0] for name, by in LOG_SCALES.items()}
    # In the right base, the least values of counts are one apart, whatever the pseudocount.
    gaps = {name: np.diff(np.exp(by * steps)) for name, by in LOG_SCALES.items()}
    fitting = [name for name, gap in gaps.items() if np.isclose(gap, 1, rtol=1e-3).sum() > 1]
    fitting += [name for name, total in totals.items() if np.isclose(total, _ROUND_TOTALS, rtol=1e-3).any()]
    fitting += ["linear"] if highest > _PEAK_OF_LOGS * np.abs(data).mean() else []
    fitting += [name for name, most in _HIGHEST_TOTALS.items() if totals[name] <= most * room]
    return fitting[0] if fitting else "log2"
