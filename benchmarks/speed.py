"""Time whole calls: a projection beside CellTypist's, a fit beside scanpy's PCA, many types, threads, and compiling.

Install celltypist for its lines. `--voting` adds its majority voting, which takes several minutes.
"""

import os
import sys
import tempfile
from functools import partial
from importlib.util import find_spec

import numpy as np
from _measure import best_seconds, in_new_process, seconds
from _resampled import resampled, studies
from anndata import AnnData, concat
from threadpoolctl import threadpool_limits

import cellmentor_sc as cms

MANY_TYPES, MANY_CELLS = 150, 70_000


def fit_and_project(reference: AnnData, query: AnnData) -> None:
    cms.tl.cellmentor(reference, "cell_type")
    cms.tl.project(query, reference)


def first_and_second_call() -> list[float]:
    pair = studies()[1:]
    return [seconds(partial(fit_and_project, *pair)) for _ in range(2)]


def in_new_processes() -> None:
    with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
        (cold, warm), _ = in_new_process(first_and_second_call)
        (first, second), gigabytes = in_new_process(first_and_second_call)
    del os.environ["NUMBA_CACHE_DIR"]
    print(f"a fit and a projection: {second:.2f} s, {gigabytes:.2f} GB for the whole process")
    print(f"the first takes {cold - warm:.1f} s more in a new environment, {first - second:.1f} s in a later process")


def logs_of(counts: AnnData) -> AnnData:
    import scanpy as sc  # Not at the top, where it would count in the memory of the new processes.

    logs = AnnData(counts.X.copy(), counts.obs[["cell_type"]], counts.var[[]])
    sc.pp.normalize_total(logs, target_sum=1e4)
    sc.pp.log1p(logs)
    return logs


def beside_celltypist(reference: AnnData, query: AnnData) -> None:
    import celltypist

    # How long it has learned makes no difference to the time of `annotate`.
    model = celltypist.train(logs_of(reference), "cell_type", feature_selection=True, use_SGD=True, max_iter=20)
    large, project = resampled(query, MANY_CELLS), partial(cms.tl.project, model=reference, n_jobs=1)
    print(f"On one core, from counts, beside CellTypist's annotate from logs with {len(model.features):,} genes:")
    with threadpool_limits(1):
        alone = {"adapt": False}
        for cells, options in ((query, alone), (query, alone | {"labels_only": True}), (large, alone), (large, {})):
            works = partial(project, cells, **options), partial(celltypist.annotate, logs_of(cells), model)
            rounds = 1e6 * np.array([[seconds(work) for work in works] for _ in range(9)]) / cells.n_obs
            print(f"  {options}, {cells.n_obs:,} cells:")
            # CellTypist makes a dense copy, so its time depends on how quickly the system supplies memory.
            for name, (ours, theirs) in {"best": rounds.min(axis=0), "median": np.median(rounds, axis=0)}.items():
                print(f"    {name} of nine: {ours:.1f} against {theirs:.1f} µs, {theirs / ours:.2f} x")
        if "--voting" in sys.argv:
            vote = partial(celltypist.annotate, model=model, majority_voting=True)
            vote(logs_of(large[:9000]))  # Compiles its search for neighbours.
            voting = 1e6 * seconds(partial(vote, logs_of(large))) / MANY_CELLS
            print(f"  its majority voting: {voting:.0f} µs a cell, {voting / ours:.1f} x")


def with_many_types() -> tuple[float, float]:
    """Return the seconds of a fit, and the µs a cell of a projection on one core."""
    study = studies()[1]
    reference, query = (resampled(study, 6000, MANY_TYPES, seed) for seed in (1, 2))
    fit_and_project(reference[:500].copy(), query[:500].copy())  # Loads the kernels.
    fitting = seconds(partial(cms.tl.cellmentor, reference, "subtype"))
    return fitting, 1e6 * best_seconds(partial(cms.tl.project, query, reference, n_jobs=1))[0] / query.n_obs


def beside_pca(reference: AnnData) -> None:
    import scanpy as sc

    logs = logs_of(reference)

    def pca() -> None:
        sc.pp.highly_variable_genes(logs, n_top_genes=2000)
        variable = logs[:, logs.var["highly_variable"]].to_df().to_numpy()
        sc.pp.pca(sc.pp.scale(variable), n_comps=50, svd_solver="arpack")

    ours, theirs = best_seconds(lambda: cms.tl.cellmentor(reference, "cell_type"), pca)
    print(f"tl.cellmentor: {ours:.2f} s, {ours / theirs:.2f} x scanpy's variable genes, scaling and PCA")


def two_threads(reference: AnnData, query: AnnData) -> None:
    calls = {
        "tl.cellmentor": (reference, partial(cms.tl.cellmentor, reference, "cell_type")),
        f"tl.project on {query.n_obs:,} cells": (query, partial(cms.tl.project, query, reference)),
    }
    for name, (adata, call) in calls.items():
        one, two = best_seconds(partial(call, n_jobs=1), partial(call, n_jobs=2))
        by_two = adata.obsm["X_cellmentor_lda"]
        call(n_jobs=1)
        is_same = np.array_equal(by_two, adata.obsm["X_cellmentor_lda"])
        print(f"{name}: two threads are {one / two:.2f} x as fast as one; the same result: {is_same}")


if __name__ == "__main__":
    data, labelled, unlabelled = studies()
    print(f"On {data}: {labelled.n_obs:,} cells to fit, and {unlabelled.n_obs:,} to project")
    beside_pca(labelled)
    if find_spec("celltypist"):
        beside_celltypist(labelled, unlabelled)
    else:
        print("CellTypist is not installed, and is left out.")
    print("{} types: a fit takes {:.1f} s, and tl.project {:.0f} µs a cell".format(MANY_TYPES, *with_many_types()))
    two_threads(labelled, concat([unlabelled] * 10, index_unique="-", keys=range(10)))
    in_new_processes()
