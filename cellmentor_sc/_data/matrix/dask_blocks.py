"""Running a function on each row chunk of a Dask array, on the scheduler that the user has set."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.core import get_dependencies, toposort
from dask.delayed import Delayed

from ..._runtime import R, progress, row_slices, thread_count

_CHUNKS_PER_THREAD = 8


def map_chunks(
    matrix: Any, function: Callable[..., R], wanted: np.ndarray, per_row: Sequence[np.ndarray], task: str
) -> Iterator[R]:
    """Yield `function(chunk, its part of wanted, *of each per_row array)` for each chunk with a wanted row."""
    matrix = matrix.rechunk({1: -1})
    edges = np.cumsum([0, *matrix.chunks[0]])
    # As one node of the graph, the model inside the function is sent once and not once a chunk.
    shared = dask.delayed([function], traverse=False)
    tasks = [
        dask.delayed(_call)(shared, chunk, *(values[start:stop] for values in (wanted, *per_row)))
        for chunk, start, stop in zip(matrix.to_delayed().ravel(), edges[:-1], edges[1:], strict=True)
        if wanted[start:stop].any()
    ]
    # Waves bound the results held at once, move the bar, and leave little to cancel on an interrupt.
    for wave in progress(row_slices(len(tasks), _wave_size()), task):
        yield from dask.compute(*tasks[wave])


def with_shared_steps_done(matrix: Any, axis: int) -> Any:
    """Compute once what chunks far apart along `axis` all need, such as the median depth of a lazy normalisation.

    Each wave of each pass would otherwise read the whole matrix for it. No more results are kept than a wave holds.
    """
    graph, most = dict(matrix.__dask_graph__()), _wave_size()
    # A result that a cluster holds lists itself.
    needs = {key: get_dependencies(graph, key) - {key} for key in graph}
    far = max(1, min(most, matrix.numblocks[axis] // 2))
    # The first and the last chunk that need each step directly, and not by way of a step that is kept.
    spans: dict[Hashable, tuple[int, int]] = {
        (matrix.name, *place): (place[axis], place[axis]) for place in np.ndindex(matrix.numblocks)
    }
    shared: list[Delayed] = []
    for key in reversed(toposort(graph, dependencies=needs)):
        if key not in spans or not needs[key]:
            continue
        first, last = spans[key]
        if last - first >= far and len(shared) < most:
            shared.append(Delayed(key, graph))
            continue
        for step in needs[key]:
            earliest, latest = spans.get(step, spans[key])
            spans[step] = min(first, earliest), max(last, latest)
    if not shared:
        return matrix
    for done in dask.persist(*shared):
        graph.update(done.__dask_graph__())
    return da.Array(graph, matrix.name, matrix.chunks, meta=da.utils.meta_from_array(matrix))


def _call(shared: list[Callable[..., R]], *arguments: Any) -> R:
    return shared[0](*arguments)


def _wave_size() -> int:
    client: Any = getattr(dask.base.get_scheduler(), "__self__", None)
    on_cluster = sum(client.nthreads().values()) if hasattr(client, "nthreads") else 0
    return _CHUNKS_PER_THREAD * max(on_cluster, thread_count(-1))
