"""Bulk samples and spots as linear values. Unlike cells, they come with missing values, and as logs of any kind."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..._arguments import one_of
from ..._data.matrix.columns import Columns
from ..._data.matrix.reader import check_linear, check_rows, found_scale, obeyed, report
from ..._data.matrix.row_statistics import LARGEST_LOG, RowStatistics
from ..._data.matrix.scale import CENTRED_ABOVE, LOG_SCALES, LOGS, SCALED_ABOVE, Scale, Values

R = TypeVar("R")

# Enough rows to learn a platform from. Of more, an even sample is taken.
_MOST_ROWS = 1000
# The highest of a row's logs is less than this many times their mean, and the highest linear value more.
_PEAK_OF_LOGS = 15
_ROUND_TOTALS = (1, 100, 1e4, 1e6)
# Too high a base overshoots. Intensities, which may be log10, sum to less than the first, and TPM to the second.
_HIGHEST_TOTALS: dict[Values, float] = {"log10": 1e8, "log": 1.05e6}
# Nearly all of such a total is in so many genes.
_MAIN_GENES = 10_000


@dataclass(frozen=True)
class Mixtures:
    """All genes of a matrix, the model's first, and a `sample` of rows. Logs are of the values plus `pseudocount`."""

    columns: Columns
    scale: Scale
    pseudocount: float
    sample: sparse.csr_matrix

    def map(self, function: Callable[[sparse.csr_matrix], R], n_jobs: int | None) -> Iterator[R]:
        """Yield `function(linear rows)`, block by block."""
        undo = partial(_linear, LOG_SCALES[self.scale.values], self.pseudocount)  # type: ignore[index]
        return self.columns.map_stored(lambda rows: function(undo(rows)), n_jobs=n_jobs, description="Deconvolving")


def read_mixtures(
    adata: AnnData, own: Columns, abundance: np.ndarray, values: Values | None, n_jobs: int | None
) -> Mixtures:
    """Check every row, and judge the values. `own` has the model's genes, and `abundance` their level in its types."""
    stated = None if values is None else one_of("values", values, LOG_SCALES)
    is_other, positions = (own.positions < 0) & (own.source.genes != ""), own.positions.copy()
    positions[is_other] = len(own.genes) + np.arange(is_other.sum())
    columns = Columns(own.source, np.concatenate([own.genes, own.source.genes[is_other]]), positions)
    statistics = columns.statistics(n_jobs)
    check_rows(adata, columns, statistics, allow_missing=True)
    stored = _even_sample(adata, columns, statistics, n_jobs)
    found = found_scale(adata, columns, statistics, stated)
    scale = obeyed(stated, found) if stated else _judged(adata, stored, statistics, found)
    if statistics.negative_share > SCALED_ABOVE:
        _check_not_centred(own, stored[:, np.flatnonzero(abundance >= np.quantile(abundance, 0.9))], statistics)
    elif not statistics.n_negative.any():
        check_linear(adata, columns, statistics, scale.values, found)
    exponent, known = LOG_SCALES[scale.values], stored.data[~np.isnan(stored.data)]  # type: ignore[index]
    # A least value that many share is the log of 0. Else no gene is silent, and the usual 1 is taken if it fits.
    least = known.min(initial=0 if stored.nnz < np.prod(stored.shape) else np.inf)
    pseudocount = float(np.exp(exponent * least)) if least < 0 or (known == least).sum() > stored.shape[0] else 1.0
    report(own, scale, *([f"{n:,.0f} missing values are left out."] if (n := statistics.n_missing.sum()) else []))
    return Mixtures(columns, scale, pseudocount, _linear(exponent, pseudocount, stored))


def _linear(exponent: float, pseudocount: float, rows: sparse.csr_matrix) -> sparse.csr_matrix:
    rows.data = np.maximum(np.exp(exponent * rows.data) - pseudocount if exponent else rows.data, 0)
    return rows


def _even_sample(adata: AnnData, columns: Columns, statistics: RowStatistics, n_jobs: int | None) -> sparse.csr_matrix:
    """Read every nth row by size, so that the choice does not depend on the order of the rows."""
    order = np.lexsort((pd.util.hash_array(np.asarray(adata.obs_names, dtype=object)), statistics.sizes))
    order = order[statistics.n_values[order] > 0]
    if not len(order):
        raise ValueError(f"`{columns.source.slot}` holds only zeros. Choose the values by `layer=` or `use_raw=True`.")
    wanted = np.isin(np.arange(adata.n_obs), order[:: (len(order) - 1) // _MOST_ROWS + 1])
    blocks = columns.map_stored(
        lambda rows, kept: rows[kept], wanted, wanted=wanted, n_jobs=n_jobs, description="Reading"
    )
    return sparse.vstack(list(blocks), format="csr")


def _judged(adata: AnnData, stored: sparse.csr_matrix, statistics: RowStatistics, found: Scale | None) -> Scale:
    """Settle what the reader leaves open. It knows cells, whose logs are natural, never negative, and vary in total."""
    if found and not found.is_assumed and found.values != "scaled":
        return found
    highest, values = np.median(statistics.maxima[statistics.n_values > 0]), np.nan_to_num(stored.data)
    is_peaked = highest > _PEAK_OF_LOGS * np.abs(values).mean()
    if highest > LARGEST_LOG or (found and found.values == "linear" and is_peaked):
        return Scale("linear", is_assumed=True)
    if found and found.values in LOGS and "log1p" in adata.uns:
        return replace(found, is_assumed=False)
    with np.errstate(over="ignore"):
        totals = {
            name: np.sum(np.expm1(by * values) if by else values) / stored.shape[0] for name, by in LOG_SCALES.items()
        }
    room = min(statistics.n_columns / _MAIN_GENES, 1)
    fitting = [name for name, total in totals.items() if np.isclose(total, _ROUND_TOTALS, rtol=1e-3).any()]
    fitting += [name for name, most in _HIGHEST_TOTALS.items() if totals[name] <= most * room]
    return Scale(fitting[0] if fitting else "log2", is_assumed=True)


def _check_not_centred(own: Columns, abundant: sparse.csr_matrix, statistics: RowStatistics) -> None:
    """Logs are negative for rare genes only. Centred values are so for abundant ones too, or sum to 0 in each row."""
    is_row_centred = np.median(np.abs(statistics.totals)) < 1e-3 * statistics.n_columns
    if is_row_centred or np.mean(abundant.data < 0) > CENTRED_ABOVE:
        raise ValueError(
            f"`{own.source.slot}` holds z-scores, ratios or other centred values ({statistics.negative_share:.0%} are "
            "negative). They do not say how much of a gene a sample has, which is what its cells add up to. Pass "
            "counts, TPM, array intensities or their logs, by `layer=` or from the study's unscaled file."
        )
