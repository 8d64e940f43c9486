"""Reading any AnnData in the space of a tree: from values as they are stored to the logs that it scales."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from anndata import AnnData
from scipy import sparse

from ..._arguments import AnyValues, one_of
from ..._data.csr import csr_arrays, with_values
from ..._data.matrix.blocks import stack
from ..._data.matrix.columns import Columns
from ..._data.matrix.reader import check_linear, check_rows, found_scale, report, stated_scale
from ..._data.matrix.row_statistics import HIGH_FOR_A_LOG, RowStatistics
from ..._data.matrix.scale import CENTRED_ABOVE, LOGS, Scale, detect_scale, to_linear
from ..._messages import warn
from .columns import find_columns
from .format import FeatureSpace, Params

_SAME_TOTAL = 0.02
# Bulk libraries are scaled to a million by custom.
BULK_TOTAL = 1e6
_GENES_OF_A_LIBRARY = 1000
# As a natural log, this would be nine million reads of one gene.
_SURELY_LOG2 = 16


@dataclass(frozen=True)
class ToLogs:
    """Turns a block of genes into the log values of the first `n_features` of them.

    With a `total`, each row is first scaled to sum to it over all the genes. `copies` counts each gene's columns.
    """

    values: AnyValues
    total: float | None
    copies: np.ndarray
    n_features: int

    @property
    def measured(self) -> np.ndarray:
        return self.copies[: self.n_features] > 0

    @property
    def goes_linear(self) -> bool:
        """Whether the log is taken here. Other values are left as they are."""
        return self.values == "linear" or (self.total is not None and self.values in LOGS)

    def at(self, total: float | None) -> ToLogs:
        return replace(self, total=total)

    def __call__(self, block: sparse.csr_matrix) -> sparse.csr_matrix:
        """Convert a block, in place as far as possible."""
        if self.goes_linear:
            block = self.linear(block)
            np.log1p(block.data, out=block.data)
        elif self.copies.max() > 1:
            # A sum of logs or z-scores has no meaning, so repeated genes are averaged.
            block.data /= self.copies[block.indices]
            block.sum_duplicates()
        block = block[:, : self.n_features] if block.shape[1] > self.n_features else block
        block.eliminate_zeros()
        return block

    def linear(self, block: sparse.csr_matrix) -> sparse.csr_matrix:
        """Undo any log, sum repeated genes, and scale each row to the total."""
        to_linear(block.data, self.values)
        if self.copies.max() > 1:
            block.sum_duplicates()
        if self.total is not None:
            known = with_values(block, np.fmax(block.data, 0))
            sums = known @ np.ones(block.shape[1])
            block.data *= np.repeat(self.total / np.where(sums > 0, sums, 1), np.diff(block.indptr))
        return block


@dataclass(frozen=True)
class Reading:
    """The tree's columns of a matrix, what they hold, and how they become logs. `found` ignores what was stated."""

    columns: Columns
    statistics: RowStatistics
    found: Scale
    scale: Scale
    total: float | None
    n_features: int

    @classmethod
    def of(cls, adata: AnnData, columns: Columns, statistics: RowStatistics, stated: AnyValues | None) -> Reading:
        """Check and judge the values. Those that could be anything are taken for logs, which are left as they are."""
        if stated is not None:
            one_of("values", stated, get_args(AnyValues))
        check_rows(adata, columns, statistics, allow_missing=True)
        found = with_counts_under_logs(found_scale(adata, columns, statistics, stated), columns, stated)
        scale = found if stated is None else stated_scale(stated, found)
        return cls(columns, statistics, found, scale, None, len(columns.genes))

    @property
    def to_logs(self) -> ToLogs:
        """The function from a block of stored values to the logs of the features."""
        return ToLogs(self.scale.values, self.total, self.columns.copies, self.n_features)

    def total_over(self, present: np.ndarray, space: FeatureSpace) -> float | None:
        """Return what a row is scaled to sum to, if at all. Genes that are not there take their share with them."""
        if (factors := space.size_factors) is None:
            return self.total
        total = float(factors.means[present].sum())
        if not factors.were_equal:
            return total
        # TPM is comparable as it is, and the total of a few of its genes says nothing about depth.
        is_other_unit = abs(np.median(self.statistics.totals) - total) > _SAME_TOTAL * total
        return total if self.scale.values == "linear" and is_other_unit and 2 * total > factors.means.sum() else None

    def was_scaled_since(self, space: FeatureSpace) -> bool:
        """Tell whether the values are centred, although those of the first cohort were not."""
        return space.params.judged != "scaled" and self.statistics.negative_share > CENTRED_ABOVE

    def report(self, adata: AnnData) -> None:
        """Refuse values that have no log, and say what was read, and what became of missing values and empty rows."""
        slot, more = self.columns.source.slot, []
        if self.to_logs.goes_linear:
            check_linear(adata, self.columns, self.statistics, self.scale.values, self.found)
            more.append("They were logged." if self.total is None else "They were normalised for depth and logged.")
        if n_missing := int(self.statistics.n_missing.sum(dtype=float)):
            more.append(f"{n_missing:,} values of `{slot}` are missing, and count as their feature's centre.")
        report(self.columns, self.scale, *more)
        if self.total is not None and (n_empty := np.count_nonzero(self.statistics.n_values == 0)):
            warn(f"{n_empty:,} rows of `{slot}` have no counts, so their leaf says nothing. Consider leaving them out.")


def start_reading(
    adata: AnnData, space: FeatureSpace, columns: Columns, *, values: AnyValues | None = None, n_jobs: int | None = None
) -> Reading:
    """Check the values that `find_columns` found, and judge them unless they are stated."""
    first = space.params
    reading = Reading.of(
        adata, columns, columns.statistics(n_jobs), values or (None if first.on_genes else first.values)
    )
    if not reading.scale.is_stated and _is_like_first_cohort(reading, space):
        reading = replace(reading, scale=Scale(first.values))
    # One row of FPKM has too few values to be known by, but none of them is so high in logs.
    is_high = np.median(reading.statistics.maxima) > max(HIGH_FOR_A_LOG, first.row_maxima[1])
    if is_high and not reading.scale.is_stated and reading.found.is_assumed and reading.found.values in LOGS:
        reading = replace(reading, scale=Scale("linear", is_assumed=True))
    return replace(reading, total=reading.total_over(columns.copies > 0, space), n_features=len(space.features))


def read_new(
    adata: AnnData, space: FeatureSpace, params: Params, values: AnyValues | None, n_jobs: int | None
) -> tuple[Params, Reading]:
    """Start to read other rows. A library of counts is normalised for depth, also for a tree of TPM or z-scores."""
    columns = find_columns(adata, space, params, are_new=True)
    reading, (least, most) = start_reading(adata, space, columns, values=values, n_jobs=n_jobs), params.row_maxima
    is_other_kind = params.judged == "scaled" or not least <= np.median(reading.statistics.maxima) <= most
    is_open = params.on_genes and params.normalize is None and space.size_factors is None
    if is_open and is_other_kind and len(columns.positions) >= _GENES_OF_A_LIBRARY:
        library = find_columns(adata, space, normalised := replace(params, normalize=True))
        first_rows = RowStatistics.of(library.positions >= 0, library.source.first_rows)
        if (found := with_counts_under_logs(detect_scale(first_rows), library, values)).is_counts:
            return read_new(adata, space, normalised, values or found.values, n_jobs)
    return params, replace(reading, total=BULK_TOTAL) if params.normalize and space.size_factors is None else reading


def with_counts_under_logs(found: Scale | None, columns: Columns, stated: AnyValues | None) -> Scale:
    """Tell the logs of estimated counts, which have no steps to show it, by their depth once the log is undone."""
    found = found or Scale("log", is_assumed=True)
    if found.values not in LOGS or not found.is_assumed or np.sum(columns.positions >= 0) < _GENES_OF_A_LIBRARY:
        return found
    pointers, genes, logs = csr_arrays(columns.source.first_rows)
    if np.nanmin(logs, initial=0) < 0:
        return found
    base = stated if stated in LOGS else "log2" if np.nanmax(logs, initial=0) > _SURELY_LOG2 else found.values
    linear = sparse.csr_matrix((to_linear(logs.astype(float), base), genes, pointers), columns.source.first_rows.shape)
    statistics = RowStatistics.of(columns.positions >= 0, linear)
    undone = detect_scale(statistics) if statistics.zero_share > 0 else None
    return Scale(base, is_assumed=True, is_counts=True) if undone and undone.is_counts else found


def read_logs(reading: Reading, n_jobs: int | None) -> sparse.csr_matrix:
    """Read every row into memory."""
    return stack(list(reading.columns.map_stored(reading.to_logs, n_jobs=n_jobs, task="Reading")))


def _is_like_first_cohort(reading: Reading, space: FeatureSpace) -> bool:
    """Values that could be of the first cohort are read as it was, which is also how a stated `values=` lives on."""
    first, found = space.params, reading.found
    if found.values == first.judged or (found.is_assumed and {found.values, first.judged} <= LOGS):
        return True
    # A tree that normalises takes counts in any form.
    is_other_form = space.is_of_counts and (found.is_counts or first.normalize is None)
    if is_other_form or reading.was_scaled_since(space):
        return False
    least, most = first.row_maxima
    return bool(least <= np.median(reading.statistics.maxima) <= most)
