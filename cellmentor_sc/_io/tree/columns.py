"""Finding a tree's features in an AnnData, as genes by name or as a matrix of `obsm`, and reading them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..._messages import quoted
from .. import slots
from ..access import in_memory
from ..matrix.blocks import Block, map_blocks
from ..matrix.source import Source
from ..stored import entries
from .values import MatrixSummary, count_block

R = TypeVar("R")

_ENOUGH_GENES = 50


@dataclass(frozen=True)
class Columns:
    """A stored matrix, and for each of its columns the position among `n_genes` wanted names, or -1."""

    matrix: Any
    slot: str
    positions: np.ndarray
    n_genes: int

    @property
    def copies(self) -> np.ndarray:
        """The number of columns that each wanted name has."""
        return np.bincount(self.positions[self.positions >= 0], minlength=self.n_genes)

    def map(self, function: Callable[..., R], *per_row: np.ndarray, n_jobs: int | None, task: str) -> Iterator[R]:
        """Yield `function` of each block of rows, which is its own to change and has a column for each wanted name."""
        gathered = partial(_on_gathered, function, self.positions.astype(np.int32), self.n_genes)
        return map_blocks(self.matrix, gathered, *per_row, n_jobs=n_jobs, description=task)

    def summary(self, n_jobs: int | None) -> MatrixSummary:
        """Look at every value once."""
        return MatrixSummary.of(
            list(self.map(count_block, n_jobs=n_jobs, task="Checking values")), int(self.copies.sum())
        )

    def check(self, summary: MatrixSummary, row_names: pd.Index) -> None:
        """Refuse rows that cannot be placed."""
        n_in_use = summary.n_genes - summary.n_missing.min() * (len(row_names) > 1)
        faults = (
            (summary.n_infinite > 0, "hold an infinite value", "If it is the log of 0, use `log1p` instead."),
            (summary.n_genes - summary.n_missing < max(n_in_use / 2, 1), "are mostly NaN", "Leave those rows out."),
            (
                summary.odd_rows(),
                "are on another scale than the rest (linear beside log)",
                "Bring all rows to one scale.",
            ),
        )
        for rows, fault, advice in faults:
            if len(names := row_names[rows]):
                raise ValueError(f"{len(names):,} rows of `{self.slot}` {fault}, such as {names[0]!r}. {advice}")


def gene_columns(source: Source, genes: np.ndarray) -> Columns:
    """Match a matrix to some unique gene names."""
    return Columns(source.matrix, source.slot, source.positions(genes), len(genes))


def check_coverage(source: Source, features: np.ndarray, measured: np.ndarray) -> None:
    """Refuse a matrix that shares too few genes with a tree, or shares a few by chance."""
    if 2 * measured.sum() >= len(features):
        return
    advice = source.mismatch_advice(features)
    if advice or measured.sum() < _ENOUGH_GENES:
        raise ValueError(
            f"Only {measured.sum():,} of the tree's {len(features):,} genes are in this data "
            f"(tree: {quoted(features[~measured][:2])}; data: {quoted(source.genes[:2])}). "
            + (advice or "Start a tree on the genes that both have, by `mask_var=`.")
        )


def representation(adata: AnnData, use_rep: str) -> tuple[Columns, np.ndarray, str | None]:
    """Return a matrix of `obsm`, a name for each column, and the id of the CellMentor model that wrote it."""
    if use_rep not in adata.obsm:
        raise KeyError(
            f"`use_rep={use_rep!r}` is not in `obsm`, which holds {quoted(adata.obsm)}. "
            "Factors are written by `cms.tl.cellmentor`, and for other cells by `cms.tl.project`."
        )
    matrix = adata.obsm[use_rep]
    key, names = use_rep.removeprefix(slots.factors("")), None
    if hasattr(matrix, "columns"):
        frame = in_memory(matrix)
        matrix, names = frame.to_numpy(dtype=float), [str(name) for name in frame.columns]
    if len(matrix.shape) != 2:
        raise ValueError(f"`obsm[{use_rep!r}]` has the shape {matrix.shape}. Pass a matrix of rows x features.")
    width = matrix.shape[1]
    names = names or entries.factor_names(adata, key) or []
    if len(set(names)) != width:
        names = [f"{key} {number + 1}" for number in range(width)]
    model_id = entries.factors_id(adata, key) or entries.factors_id(adata, key.removesuffix("_lda"))
    return Columns(matrix, f"obsm[{use_rep!r}]", np.arange(width), width), np.array(names, dtype=object), model_id


def _on_gathered(function: Callable[..., R], positions: np.ndarray, n_genes: int, block: Block, *per_row: Any) -> R:
    rows = block if isinstance(block, sparse.csr_matrix) else sparse.csr_matrix(block)
    data, indices, indptr = rows.data, positions[rows.indices], rows.indptr
    if positions.min() < 0:
        kept = np.flatnonzero(indices >= 0)
        data, indices, indptr = data[kept], indices[kept], np.searchsorted(kept, indptr)
    gathered = sparse.csr_matrix((data.astype(np.float64), indices, indptr.astype(np.int32)), (block.shape[0], n_genes))
    return function(gathered, *per_row)
