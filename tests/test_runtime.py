"""Threads, and the words that reach the user."""

import inspect
import logging
import sys
import threading

import joblib
import pytest

import cellmentor_sc as cms
from cellmentor_sc import _runtime
from cellmentor_sc._messages import inform
from cellmentor_sc._tree.adata import cache


@pytest.mark.parametrize(
    ("omp", "slurm", "n_jobs", "expected"),
    [
        ("", "", None, 16),
        ("3", "", None, 3),
        ("4,2", "", None, 4),
        ("", "5", None, 5),
        ("8", "2", None, 2),
        ("64", "", None, 16),
        ("0", "many", None, 16),
        ("1", "1", 6, 6),
        ("1", "1", -2, 15),
    ],
)
def test_the_default_respects_the_environment(monkeypatch, omp, slurm, n_jobs, expected):
    monkeypatch.setattr(joblib, "cpu_count", lambda **_: 16)
    monkeypatch.setenv("OMP_NUM_THREADS", omp)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", slurm)
    assert _runtime.thread_count(n_jobs) == expected


def test_overlapping_calls_leave_blas_as_it_was():
    """The first call ends while the second runs, so the second has only ever seen one thread."""
    blas, seen = _runtime._native_pools().select(user_api="blas"), []
    started, may_end = threading.Event(), threading.Event()

    def n_threads():
        return {library["num_threads"] for library in blas.info()}

    def second():
        with _runtime.threads(1):
            started.set()
            may_end.wait()
            seen.append(n_threads())

    original = blas.limit(limits=None)
    # Not as a context, which in newer releases of threadpoolctl bars all other threads from the limit.
    blas.limit(limits=2)
    with blas.limit(limits=None):
        thread = threading.Thread(target=second)
    with _runtime.threads(1):
        thread.start()
        started.wait()
    may_end.set()
    thread.join()
    with original:
        assert [*seen, n_threads()] == [{1}, {2}]


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_tree_calls_start_the_threads_that_they_are_given_and_else_none(monkeypatch, n_jobs):
    cohort, sizes = cms.datasets.simulate_cohort(100), []
    real = _runtime.ThreadPoolExecutor
    monkeypatch.setattr(_runtime, "ThreadPoolExecutor", lambda size, **rest: sizes.append(size) or real(size, **rest))
    monkeypatch.setattr(joblib, "cpu_count", lambda **_: 16)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    calls = {
        cms.tl.vis_split: (),
        cms.tl.node_pca: ("root",),
        cms.tl.suggest_split: ("root",),
        cms.tl.split_node: ("root", ((0, 0), (0, 1))),
        cms.tl.grow_tree: (),
        cms.tl.tree_rules: (),
        cms.tl.apply_tree: (cohort,),
        cms.tl.undo: (),
    }
    for call, arguments in calls.items():
        cache._last.clear()
        sizes.clear()
        options = {"n_jobs": n_jobs} if "n_jobs" in inspect.signature(call).parameters else {}
        call(cohort, *arguments, **options)
        assert set(sizes) - {1} == ({n_jobs} - {1} if options else set()), call.__name__


def test_a_log_line_shows_once_by_default_and_can_be_silenced(monkeypatch, capsys, caplog):
    inform("handled by the program")
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    inform("in a script")
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    inform("in a notebook")
    with caplog.at_level("WARNING", "cellmentor_sc"):
        inform("silenced")
    assert tuple(capsys.readouterr()) == ("in a notebook\n", "in a script\n")
