"""Cells as CellMentor needs them: linear values on named genes, whatever form they were stored in."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from anndata import AnnData
from scipy import sparse

from ..._arguments import AnyValues, Values, one_of
from ..._runtime import R, kernel
from ..csr import Block, Csr, csr_arrays, gather
from ..obs import Labels
from .blocks import map_blocks
from .columns import Columns
from .reader import first_guess, linear_scale, report
from .row_statistics import RowStatistics
from .scale import LOG_SCALES, Scale, undo_log


@dataclass(frozen=True)
class Cells(Columns):
    """A matrix, the genes wanted from it, and the scale of its values."""

    scale: Scale
    n_jobs: int | None

    def map(
        self, function: Callable[..., R], *per_row: np.ndarray, wanted: np.ndarray | None = None, task: str
    ) -> Iterator[R]:
        """Yield `function(linear rows, *their part of each per_row array)`, block by block, for the rows `wanted`."""
        n_rows, by_row = self.source.matrix.shape[0], self.scale.by_row
        wanted = np.ones(n_rows, dtype=bool) if wanted is None else wanted
        log_scales = np.full(n_rows, LOG_SCALES.get(self.scale.values, 0.0)) if by_row is None else by_row
        work = partial(_on_wanted, function, self.positions, len(self.genes))
        return map_blocks(
            self.source.rows, work, wanted, log_scales, *per_row, wanted=wanted, n_jobs=self.n_jobs, task=task
        )

    def params(self) -> dict[str, str | bool | int]:
        """Describe what was read, for the record."""
        return {
            "matrix": self.source.slot,
            "values": self.scale.values,
            "values_assumed": self.scale.is_assumed,
            "values_stated": self.scale.is_stated,
            "n_repeated_genes": self.n_repeats,
        }


def read_cells(
    adata: AnnData,
    columns: Columns,
    function: Callable[..., R],
    *per_row: np.ndarray,
    values: Values | None,
    batches: Labels | None = None,
    checked: np.ndarray | None = None,
    n_jobs: int | None,
    task: str,
) -> tuple[Cells, list[R]]:
    """Check every row and apply `function` to every block, in one pass unless the first block was misleading.

    Rows on different scales are refused, unless each of `batches` is on one. Given a mask of `checked` genes, only
    those have a say in that, and a value of another gene counts as zero unless it is finite.
    """
    own = columns if checked is None else columns.on_genes(checked)
    guess = first_guess(adata, own) if values is None else one_of("values", values, LOG_SCALES)
    work = partial(_describe_and_apply, function, columns.positions, own.positions >= 0, len(columns.genes), guess)
    blocks = map_blocks(columns.source.rows, work, *per_row, n_jobs=n_jobs, task=task)
    parts, results = zip(*blocks, strict=True)
    statistics = RowStatistics.joined(parts)
    del parts
    scale = linear_scale(adata, own, statistics, values, batches)
    cells = Cells(columns.source, columns.genes, columns.positions, scale, n_jobs)
    report(own, scale)
    if scale.values != guess or scale.by_row is not None:
        return cells, list(cells.map(function, *per_row, task=task))
    return cells, list(results)


def _describe_and_apply(
    function: Callable[..., R],
    positions: np.ndarray,
    is_checked: np.ndarray,
    n_genes: int,
    values: AnyValues,
    block: Block,
    *per_row: np.ndarray,
) -> tuple[RowStatistics, R]:
    linear = _linear(positions, n_genes, block, np.full(block.shape[0], LOG_SCALES.get(values, 0.0)))
    return RowStatistics.of(is_checked, block), function(linear, *per_row)


def _on_wanted(
    function: Callable[..., R],
    positions: np.ndarray,
    n_genes: int,
    block: Block,
    wanted: np.ndarray,
    *per_row: np.ndarray,
) -> R:
    block, log_scales, *others = (part if wanted.all() else part[wanted] for part in (block, *per_row))
    return function(_linear(positions, n_genes, block, log_scales), *others)


def _linear(positions: np.ndarray, n_genes: int, block: Block, log_scales: np.ndarray) -> sparse.csr_matrix:
    rows = gather(block, positions, n_genes, np.float32)
    if not _are_positive(rows.data):
        rows.data[~(np.isfinite(rows.data) & (rows.data > 0))] = 0
        rows.eliminate_zeros()
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(log_scales)) + 1), len(log_scales)]):
        if log_scales[start]:
            undo_log(rows.data[rows.indptr[start] : rows.indptr[stop]], log_scales[start])
    is_canonical = isinstance(block, np.ndarray) or _are_ascending(block.indptr, block.indices)
    if (not is_canonical or np.bincount(positions + 1)[1:].max(initial=0) > 1) and _has_repeats(
        csr_arrays(rows), n_genes
    ):
        rows.sum_duplicates()
    return rows


@kernel
def _are_positive(values: np.ndarray) -> bool:
    n_sound = 0
    for at in range(len(values)):
        n_sound += (values[at] > 0) & (values[at] < np.inf)
    return n_sound == len(values)


@kernel
def _are_ascending(pointers: np.ndarray, columns: np.ndarray) -> bool:
    n_falls = 0
    for row in range(len(pointers) - 1):
        genes = columns[pointers[row] : pointers[row + 1]]
        for at in range(len(genes) - 1):
            n_falls += genes[at + 1] <= genes[at]
    return n_falls == 0


@kernel
def _has_repeats(rows: Csr, n_genes: int) -> bool:
    (pointers, columns, _), last_row = rows, np.full(n_genes, -1, dtype=np.int32)
    for row in range(len(pointers) - 1):
        for gene in columns[pointers[row] : pointers[row + 1]]:
            if last_row[np.uint32(gene)] == row:
                return True
            last_row[np.uint32(gene)] = row
    return False
