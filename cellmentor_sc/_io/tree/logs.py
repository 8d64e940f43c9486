"""From values as they are stored to the log values that a tree scales."""

from __future__ import annotations

from dataclasses import dataclass
from typing import get_args

import numpy as np
from scipy import sparse

from ..matrix.scale import LOG_SCALES
from .format import FeatureSpace
from .values import LOGS, MatrixSummary, Values


@dataclass(frozen=True)
class ToLogs:
    """Turns a block of genes into the log values of the first `n_features` of them.

    With a `total`, each row is first scaled to sum to it over all the genes. `copies` counts each gene's columns.
    """

    values: Values
    total: float | None
    copies: np.ndarray
    n_features: int

    @property
    def measured(self) -> np.ndarray:
        """Marks the features that the data has."""
        return self.copies[: self.n_features] > 0

    def __call__(self, block: sparse.csr_matrix) -> sparse.csr_matrix:
        """Convert a block, in place as far as possible."""
        if self.values == "linear" or (self.total is not None and self.values in LOGS):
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
        if self.values != "scaled" and (scale := LOG_SCALES[self.values]):
            block.data = np.expm1(block.data * scale)
        if self.copies.max() > 1:
            block.sum_duplicates()
        if self.total is not None:
            known = sparse.csr_matrix((np.fmax(block.data, 0), block.indices, block.indptr), block.shape)
            sums = known @ np.ones(block.shape[1])
            block.data *= np.repeat(self.total / np.where(sums > 0, sums, 1), np.diff(block.indptr))
        return block


def stated_values(values: Values, summary: MatrixSummary) -> Values:
    """Refuse a `values=` that is unknown, or that the numbers rule out."""
    if values not in get_args(Values):
        raise ValueError(f"`values={values!r}` is not one of {', '.join(map(repr, get_args(Values)))}.")
    if values == "linear" and summary.statistics.is_negative.any():
        raise ValueError("`values='linear'`, but some values are negative and have no log. Pass `values='scaled'`.")
    return values


def later_values(summary: MatrixSummary, space: FeatureSpace) -> Values:
    """Judge values that meet a tree after its start. Those that could be of the first cohort are read as it was."""
    first, (found, are_counts) = space.params, summary.detect_scale()
    if found == first.judged:
        return first.values
    if found == "scaled":
        return found
    if space.size_factors is not None:
        # A log whose base does not show is taken to have the first cohort's.
        return first.values if found == "log" and not are_counts and first.judged in LOGS else found
    least, most = first.row_maxima
    return first.values if least <= np.median(summary.statistics.maxima) <= most else found
