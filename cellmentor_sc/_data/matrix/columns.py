"""The columns of a stored matrix, gathered under the names that a call wants."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np

from ..._runtime import R, row_slices
from ..csr import Block, gather, renumbered
from .blocks import map_blocks
from .row_statistics import RowStatistics
from .source import Source

_VALUES_AT_ONCE = 2**19


@dataclass(frozen=True)
class Columns:
    """A matrix, the unique names wanted from it, and for each of its columns the position among those, or -1."""

    source: Source
    genes: np.ndarray
    positions: np.ndarray

    @staticmethod
    def named(source: Source, genes: np.ndarray) -> Columns:
        return Columns(source, genes, source.positions(genes))

    @property
    def copies(self) -> np.ndarray:
        """The number of columns that each name has."""
        return np.bincount(self.positions[self.positions >= 0], minlength=len(self.genes))

    @property
    def n_repeats(self) -> int:
        """The number of columns that are merged into another of the same name."""
        return int(np.maximum(self.copies - 1, 0).sum())

    @property
    def n_renamed(self) -> int:
        """The number of columns that were matched by an id or another symbol."""
        is_used = self.positions >= 0
        return int((self.source.genes[is_used] != self.genes[self.positions[is_used]]).sum())

    def on_genes(self, kept: np.ndarray) -> Self:
        """Narrow the genes to those of a boolean mask."""
        return replace(self, genes=self.genes[kept], positions=np.append(renumbered(kept), -1)[self.positions])

    def statistics(self, n_jobs: int | None) -> RowStatistics:
        """Look at every value once."""
        describe = partial(RowStatistics.of, self.positions >= 0)
        return RowStatistics.joined(map_blocks(self.source.rows, describe, n_jobs=n_jobs, task="Checking"))

    def map_stored(
        self,
        function: Callable[..., R],
        *per_row: np.ndarray,
        wanted: np.ndarray | None = None,
        n_jobs: int | None,
        task: str,
    ) -> Iterator[R]:
        """Yield `function` of each block of the values as they are stored, in float64. It may change its block."""
        work = partial(_on_gathered, function, self.positions, len(self.genes))
        results = map_blocks(self.source.rows, work, *per_row, wanted=wanted, n_jobs=n_jobs, task=task)
        return chain.from_iterable(results)


def _on_gathered(
    function: Callable[..., R], positions: np.ndarray, n_genes: int, block: Block, *per_row: Any
) -> list[R]:
    """Work on a block in pieces, since the copies in float64 take ten times the room of dense rows."""
    pieces = row_slices(block.shape[0], max(1, _VALUES_AT_ONCE * block.shape[0] // max(block.size, 1)))
    return [
        function(gather(block[rows], positions, n_genes, np.float64), *(values[rows] for values in per_row))
        for rows in pieces
    ]
