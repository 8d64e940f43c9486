"""Seconds and peak memory."""

import logging
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

logging.getLogger("cellmentor_sc").setLevel(logging.ERROR)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best_seconds(*works: Callable[[], object], repeats: int = 5) -> list[float]:
    """Run the works in turn, so that all meet the same noise, and return the least time of each."""
    rounds = [[seconds(work) for work in works] for _ in range(repeats)]
    return [min(times) for times in zip(*rounds, strict=True)]


def in_new_process(function: Callable[..., Any], *arguments: object) -> tuple[Any, float]:
    """Return a function's result, and the peak memory in GB of the whole process that ran it. Linux only."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result(), pool.submit(_peak_gigabytes).result()


def _peak_gigabytes() -> float:
    # `getrusage` would count the memory of the parent too.
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e9
