"""How numeric work is compiled and spread over threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from threading import Lock
from typing import Any, TypeVar, cast

import joblib
import numba
import numpy as np
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
R = TypeVar("R")

# Sums may be reordered, which is what lets them vectorise. NaN and inf keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_SECONDS_BEFORE_A_BAR = 3
_THREAD_LIMITS = ("OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK")


def kernel(function: F) -> F:
    """Compile on first use, without the GIL, and cache on disk where a folder is writable.

    Kernels are serial: numba's own thread pools kill the process under Dask threads and after a fork.
    """
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    # With `NUMBA_DISABLE_JIT=1`, numba returns the function itself.
    with suppress(RuntimeError, AttributeError):
        compiled.enable_caching()
    return cast("F", compiled)


def thread_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs`: -1 is every usable core, -2 all but one, and `None` as many as the environment allows."""
    if n_jobs == 0 or not isinstance(n_jobs, int | np.integer | None):
        raise ValueError(f"`n_jobs={n_jobs!r}` is no number of threads. Pass one from 1 up, or None for all cores.")
    if n_jobs is not None:
        return int(n_jobs) if n_jobs > 0 else max(1, joblib.cpu_count() + 1 + n_jobs)
    # OpenMP may list a number for each level of nesting.
    limits = (os.environ.get(name, "").partition(",")[0].strip() for name in _THREAD_LIMITS)
    return min([joblib.cpu_count(), *(int(limit) for limit in limits if limit.isdecimal() and int(limit))])


@cache
def _native_pools() -> ThreadpoolController:
    return ThreadpoolController()


class _ProcessLimit:
    """Where BLAS has one limit for the whole process, the first call to come sets it, and the last to go restores it.

    A passing thread does both, so that the limits which are each thread's own are left to each call.
    """

    def __init__(self) -> None:
        self._lock, self._n_calls = Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_calls:
                with ThreadPoolExecutor(1) as passing:
                    self._limit = passing.submit(_native_pools().limit, limits=1).result()
            self._n_calls += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._n_calls -= 1
            if not self._n_calls:
                with ThreadPoolExecutor(1) as passing:
                    passing.submit(self._limit.restore_original_limits).result()


_PROCESS_LIMIT = _ProcessLimit()


class Threads:
    """A pool whose results come in the order of its input, so that sums do not depend on its size."""

    def __init__(self, pool: ThreadPoolExecutor | None = None, size: int = 1) -> None:
        self._pool = pool
        self._size = size

    def imap(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Yield results in order, with few items in flight, to bound memory and stop soon on an interrupt."""
        if self._pool is None:
            yield from map(function, items)
            return
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(self._pool.submit(function, item))
            if len(pending) > 2 * self._size:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        return list(self.imap(function, items))


SERIAL = Threads()


@contextmanager
def threads(n_jobs: int | None) -> Iterator[Threads]:
    """Open a pool, with BLAS and OpenMP held at one thread while it is open."""
    size = thread_count(n_jobs)
    one_thread = partial(_native_pools().limit, limits=1)
    pool = ThreadPoolExecutor(size, initializer=one_thread) if size > 1 else None
    with _PROCESS_LIMIT, one_thread():
        try:
            yield Threads(pool, size)
        finally:
            if pool is not None:
                pool.shutdown(cancel_futures=True)


def row_slices(n_rows: int, size: int) -> list[slice]:
    """Cut rows into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Show a bar once the work has proved to be long."""
    return tqdm(items, desc=description, total=total, delay=_SECONDS_BEFORE_A_BAR, leave=False)
