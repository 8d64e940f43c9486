"""Running a function on each row chunk of a Dask array, on the scheduler that the user has set."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import dask
import numpy as np

from ..._runtime import progress, row_slices, thread_count

R = TypeVar("R")

_CHUNKS_PER_THREAD = 8


def map_chunks(matrix: Any, function: Callable[..., R], per_row: Sequence[np.ndarray], description: str) -> Iterator[R]:
    """Yield `function(chunk, *its part of each per_row array)` for each chunk of whole rows, in order."""
    matrix = matrix.rechunk({1: -1})
    edges = np.cumsum([0, *matrix.chunks[0]])
    # As one node of the graph, the model inside the function is sent once and not once a chunk.
    shared = dask.delayed([function], traverse=False)
    tasks = [
        dask.delayed(_call)(shared, chunk, *(values[start:stop] for values in per_row))
        for chunk, start, stop in zip(matrix.to_delayed().ravel(), edges[:-1], edges[1:], strict=True)
        if stop > start
    ]
    # Waves bound the results held at once, move the bar, and leave little to cancel on an interrupt.
    for wave in progress(row_slices(len(tasks), _CHUNKS_PER_THREAD * _scheduler_threads()), description):
        yield from dask.compute(*tasks[wave])


def _call(shared: list[Callable[..., R]], *arguments: Any) -> R:
    return shared[0](*arguments)


def _scheduler_threads() -> int:
    client: Any = getattr(dask.base.get_scheduler(), "__self__", None)
    on_cluster = sum(client.nthreads().values()) if hasattr(client, "nthreads") else 0
    return max(on_cluster, thread_count(None))
