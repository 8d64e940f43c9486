"""Cells as CellMentor needs them: linear values on named genes, whatever form they were stored in."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
from anndata import AnnData
from scipy import sparse

from ..._messages import logger, quoted
from ..._runtime import kernel
from ..access import in_memory
from .blocks import Block, first_block, map_blocks
from .scale import (
    CHOICES,
    LOG_SCALES,
    DetectedScale,
    RowStatistics,
    Values,
    check_values,
    detect_scale,
    mixed_rows,
    row_statistics,
    rows_by_base,
)
from .source import Source, resolve_source

R = TypeVar("R")


@dataclass(frozen=True)
class Cells:
    """A matrix, the genes wanted from it, and the scale of its values."""

    source: Source
    genes: np.ndarray
    positions: np.ndarray
    scale: DetectedScale

    @property
    def n_repeats(self) -> int:
        """The number of columns that are summed into another of the same name."""
        used = self.positions[self.positions >= 0]
        return len(used) - len(np.unique(used))

    def on_genes(self, kept: np.ndarray) -> Cells:
        """Narrow the genes to those of a boolean mask."""
        renumbered = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
        return replace(self, genes=self.genes[kept], positions=renumbered[self.positions])

    def on_block(self, function: Callable[[sparse.csr_matrix], R]) -> Callable[[Block], R]:
        """Turn a function of linear rows into one of stored rows, which holds no reference to the matrix."""
        return partial(_on_linear, function, self.positions, len(self.genes), self.scale.values)

    def map(self, function: Callable[[sparse.csr_matrix], R], *, n_jobs: int | None, description: str) -> Iterator[R]:
        """Yield `function(linear rows)`, block by block."""
        return map_blocks(self.source.matrix, self.on_block(function), n_jobs=n_jobs, description=description)

    def params(self) -> dict[str, str | bool | int]:
        """Describe what was read, for the record."""
        return {
            "matrix": self.source.slot,
            "values": self.scale.values,
            "values_assumed": self.scale.is_assumed,
            "n_repeated_genes": self.n_repeats,
        }


def unscaled_source(
    adata: AnnData,
    genes_in: Callable[[Source], np.ndarray],
    *,
    layer: str | None,
    use_raw: bool | None,
    gene_symbols: str | None,
) -> Source:
    """Resolve the matrix to read. That is `raw`, unasked, only when the genes of interest are scaled in `X`."""
    source = resolve_source(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols).genes_only()
    if layer is None and use_raw is None and adata.raw is not None:
        used = genes_in(source)
        statistics = _statistics(first_block(source.matrix), np.where(used | ~used.any(), 0, -1))
        if statistics.is_negative.any() or _is_scaled_without_centring(source, statistics):
            logger.warning("`X` is scaled, so the values are read from `raw`.")
            return resolve_source(adata, use_raw=True, gene_symbols=gene_symbols).genes_only()
    return source


def checked_map(
    adata: AnnData,
    source: Source,
    genes: np.ndarray,
    positions: np.ndarray,
    function: Callable[[sparse.csr_matrix], R],
    *,
    values: Values | None,
    n_jobs: int | None,
    description: str,
) -> tuple[Cells, list[R]]:
    """Check every row and apply `function` to every block, in one pass unless the first block was misleading."""
    check_values(values)
    recorded = _recorded_log(adata)
    guess = (
        values
        or (
            detect_scale(_statistics(first_block(source.matrix), positions), recorded) or DetectedScale("linear")
        ).values
    )
    work = partial(_describe_and_apply, function, positions, len(genes), guess)
    figures, results = zip(*map_blocks(source.matrix, work, n_jobs=n_jobs, description=description), strict=True)

    cells = Cells(
        source,
        genes,
        positions,
        _checked_scale(adata, source, RowStatistics(np.concatenate(figures)), values, recorded),
    )
    if cells.scale.is_assumed:
        logger.warning(f"`{source.slot}` is assumed to hold {cells.scale.values!r} values. If not, pass {CHOICES}.")
    if cells.n_repeats:
        logger.warning(f"Columns summed into another with the same gene name: {cells.n_repeats:,}.")
    if cells.scale.values != guess:
        return cells, list(cells.map(function, n_jobs=n_jobs, description=description))
    return cells, list(results)


def _checked_scale(
    adata: AnnData, source: Source, statistics: RowStatistics, stated: Values | None, recorded: Values
) -> DetectedScale:
    where = f"`{source.slot}`"

    def rows(mask: np.ndarray) -> str:
        return f"{mask.sum():,} of {len(mask):,} rows (such as {adata.obs_names[mask.argmax()]!r})"

    if statistics.is_broken.any():
        raise ValueError(
            f"{where} has NaN or infinite values in {rows(statistics.is_broken)}. Drop or mend those rows."
        )
    if statistics.is_negative.any() or (stated is None and _is_scaled_without_centring(source, statistics)):
        if statistics.is_negative.any():
            found, doubt = f"has negative values in {rows(statistics.is_negative)}, as after `sc.pp.scale`", ""
        else:
            found = "holds no counts, and `var` has the 'mean' and 'std' that `sc.pp.scale` writes"
            doubt = f" If it is not scaled, pass {CHOICES}."
        raw = "empty" if adata.raw is None else "scaled" if source.slot == "raw" else "set (`use_raw=True`)"
        raise ValueError(
            f"{where} {found}. Counts, normalised counts or their logs are needed. "
            f"`raw` is {raw}, and `layers` holds "
            f"{quoted(name for name in adata.layers if name)}. Choose unscaled values by `layer=`, "
            f"or load the counts again.{doubt}"
        )
    is_linear, is_log = mixed_rows(statistics)
    if is_linear.any() and is_log.any():
        raise ValueError(
            f"{where} has counts or other linear values in {rows(is_linear)}, and log values in {rows(is_log)}. "
            "Bring all cells to one scale before you join them."
        )
    if len(bases := rows_by_base(statistics)) > 1:
        found = " and ".join(f"{name!r} values in at least {rows(mask)}" for name, mask in bases.items())
        raise ValueError(f"{where} has logs in different bases: {found}. Join the counts, and take the log after that.")
    if stated not in {None, "linear"} and statistics.is_beyond_log.any():
        raise ValueError(
            f"`values={stated!r}`, but {where} reaches {statistics.maxima.max():,.0f}, which no log value does. "
            "Pass `values='linear'`, or leave it out."
        )
    scale = detect_scale(statistics, recorded)
    if stated:
        if scale and not scale.is_assumed and scale.values != stated and statistics.is_counted:
            logger.warning(f"`values={stated!r}` is followed, but {where} looks like {scale.values!r} values.")
        return DetectedScale(stated)
    if scale is None:
        raise ValueError(f"The values in {where} could be linear or logs. Say which: {CHOICES}.")
    return scale


def _is_scaled_without_centring(source: Source, statistics: RowStatistics) -> bool:
    """`sc.pp.scale(zero_center=False)` leaves no negative value, only its marks and values that are no counts."""
    return {"mean", "std"} <= set(source.var.columns) and not statistics.is_counted


def _recorded_log(adata: AnnData) -> Values:
    mark = in_memory(adata.uns.get("log1p"))
    base = mark.get("base") if isinstance(mark, dict) else None
    return "log2" if base == 2 else "log10" if base == 10 else "log"


def _entries(block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the three arrays of CSR. A dense block lists its zeros too, which the kernels skip."""
    if not isinstance(block, np.ndarray):
        return block.indptr, block.indices, block.data
    n_rows, n_columns = block.shape
    pointers = np.arange(n_rows + 1, dtype=np.int32) * np.int32(n_columns)
    return pointers, np.tile(np.arange(n_columns, dtype=np.int32), n_rows), block.ravel()


def _statistics(block: Block, positions: np.ndarray) -> RowStatistics:
    return row_statistics(*_entries(block), positions)


def _describe_and_apply(
    function: Callable[[sparse.csr_matrix], R], positions: np.ndarray, n_genes: int, values: Values, block: Block
) -> tuple[np.ndarray, R]:
    statistics = _statistics(block, positions)
    if (
        statistics.is_broken.any()
        or statistics.is_negative.any()
        or (values != "linear" and statistics.is_beyond_log.any())
    ):
        # The pass goes on, to count such rows, and its results will not be used.
        positions = np.full_like(positions, -1)
    return statistics.figures, _on_linear(function, positions, n_genes, values, block)


def _on_linear(
    function: Callable[[sparse.csr_matrix], R], positions: np.ndarray, n_genes: int, values: Values, block: Block
) -> R:
    pointers, columns, data = _entries(block)
    kept = np.empty(len(data) + 1, dtype=np.float32), np.empty(len(data) + 1, dtype=np.int32), np.zeros_like(pointers)
    n_kept = _keep_genes(pointers, columns, data, positions, *kept)
    linear = kept[0][:n_kept].copy()
    if LOG_SCALES[values]:
        linear = np.expm1(linear.astype(np.float64) * LOG_SCALES[values]).astype(np.float32)
    rows = sparse.csr_matrix((linear, kept[1][:n_kept].copy(), kept[2]), (block.shape[0], n_genes))
    if _has_repeats(rows.indptr, rows.indices, n_genes):
        rows.sum_duplicates()
    return function(rows)


@kernel
def _keep_genes(
    pointers: np.ndarray,
    columns: np.ndarray,
    data: np.ndarray,
    positions: np.ndarray,
    kept_data: np.ndarray,
    kept_columns: np.ndarray,
    kept_pointers: np.ndarray,
) -> int:
    n_kept = 0
    for row in range(len(pointers) - 1):
        span = slice(pointers[row], pointers[row + 1])
        genes, values = columns[span], data[span]
        for at in range(len(genes)):
            # Always written and only sometimes counted, since a branch here could not be foreseen.
            kept_data[n_kept], kept_columns[n_kept] = values[at], positions[genes[at]]
            n_kept += (positions[genes[at]] >= 0) & (values[at] != 0)
        kept_pointers[row + 1] = n_kept
    return n_kept


@kernel
def _has_repeats(pointers: np.ndarray, columns: np.ndarray, n_genes: int) -> bool:
    last_row = np.full(n_genes, -1)
    for row in range(len(pointers) - 1):
        for gene in columns[pointers[row] : pointers[row + 1]]:
            if last_row[gene] == row:
                return True
            last_row[gene] = row
    return False
