"""The labelled cells and the genes that a fit may use, in an order that does not depend on how they were stored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike
from scipy import sparse

from ..._arguments import Matrix, Seed
from ..._messages import quoted
from ..classes import Classes
from ..obs import Labels
from .cells import Cells, read_cells
from .columns import Columns
from .reader import choose_source
from .source import resolve_mask


@dataclass(frozen=True)
class Sample:
    """Some rows of a matrix, in an order of their own."""

    cells: Cells
    rows: np.ndarray

    def subset(self, kept: np.ndarray) -> Sample:
        return replace(self, rows=self.rows[kept])

    def by_label(self, codes: np.ndarray, max_cells: int | None) -> tuple[Sample, Classes]:
        """Keep at most `max_cells` labelled rows, equally many of each label as far as it has them, with their labels.

        `codes` has the label of every row of the matrix, or -1.
        """
        labelled = self.subset(codes[self.rows] >= 0)
        labels = Classes(codes[labelled.rows], int(codes.max(initial=-1)) + 1)
        if max_cells is None or len(labelled.rows) <= max_cells:
            return labelled, labels
        kept = labels.first(max_cells)
        return labelled.subset(kept), labels.subset(kept)

    def read(self, genes: np.ndarray | None = None) -> sparse.csr_matrix:
        """Read the linear values of all genes, or of a boolean mask, into memory."""
        cells = self.cells if genes is None else self.cells.on_genes(genes)
        is_sampled = np.zeros(cells.source.matrix.shape[0], dtype=bool)
        is_sampled[self.rows] = True
        # Two transposes sort the genes in a fraction of the time of sorting each row.
        parts = list(cells.map(lambda linear: linear.tocsc().tocsr(), wanted=is_sampled, task="Reading cells"))
        return sparse.vstack(parts, format="csr")[np.argsort(np.argsort(self.rows))]


def shuffled_cells(adata: AnnData, rng: Seed, matrix: Matrix, batches: Labels | None, n_jobs: int | None) -> Sample:
    """Check every row, and return those with any count, shuffled by their content and with genes sorted by name."""
    source = choose_source(adata, None, matrix)
    source.check_names()
    genes = np.array(sorted(set(source.genes) - {""}), dtype=object)
    if not len(genes):
        raise ValueError(f"No column of `{source.slot}` has a gene name. Check `gene_symbols=`.")
    # Whole numbers this small add up exactly, in any order.
    salt = np.random.default_rng(rng).bytes(8).hex()
    gene_hashes = (pd.util.hash_array(genes, hash_key=salt) >> np.uint64(32)).astype(np.float64)
    columns, work = Columns.named(source, genes), partial(_fingerprints, gene_hashes)
    cells, parts = read_cells(
        adata, columns, work, values=matrix.values, batches=batches, n_jobs=n_jobs, task="Checking"
    )
    patterns, profiles = np.concatenate(parts, axis=1)
    if not patterns.any():
        raise ValueError(f"`{source.slot}` holds only zeros. Choose the counts by `layer=` or `use_raw=True`.")
    order = np.lexsort((profiles, pd.util.hash_array(patterns)))
    return Sample(cells, order[patterns[order] > 0])


def masked_genes(adata: AnnData, cells: Cells, mask_var: str | ArrayLike | None) -> np.ndarray:
    """Return `mask_var` as a mask over the sorted genes."""
    return np.isin(np.arange(len(cells.genes)), cells.positions[resolve_mask(adata, cells.source, mask_var)])


def named_genes(cells: Cells, include: str | Sequence[str]) -> np.ndarray:
    """Return the user's own markers as a mask over the sorted genes."""
    names = pd.Index([include] if isinstance(include, str) else list(include), dtype=object).unique()
    if len(missing := names.difference(cells.genes, sort=False)):
        raise KeyError(
            f"`include` names genes that are not in `{cells.source.slot}`: {quoted(missing)}. "
            + (cells.source.mismatch_advice(names.astype(str)) or "Check their spelling, or leave them out.")
        )
    return np.asarray(pd.Index(cells.genes).isin(names))


def _fingerprints(gene_hashes: np.ndarray, linear: sparse.csr_matrix) -> np.ndarray:
    """Describe each cell by which genes it has and, to break ties, by their shares. Neither changes with its scale."""
    totals = linear @ np.ones(len(gene_hashes))
    profiles = linear @ gene_hashes / np.where(totals > 0, totals, 1)
    linear.data[:] = 1
    return np.stack([linear @ (gene_hashes + 1), profiles])
