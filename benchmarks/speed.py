"""Time whole calls on real studies: a fit and a projection, the fit beside scanpy's PCA, threads, and compiling."""

import os
import tempfile
from functools import partial

import numpy as np
from _measure import best_seconds, in_new_process, seconds
from _studies import read_study
from anndata import AnnData, concat

import cellmentor_sc as cms


def fit_and_project(reference: AnnData, query: AnnData) -> None:
    cms.tl.cellmentor(reference, "cell_type")
    cms.tl.project(query, reference)


def first_and_second_call() -> list[float]:
    pair = read_study("pancreas_baron"), read_study("pancreas_segerstolpe")
    return [seconds(partial(fit_and_project, *pair)) for _ in range(2)]


def pancreas_in_new_processes() -> None:
    with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
        (cold, warm), _ = in_new_process(first_and_second_call)
        (first, second), gigabytes = in_new_process(first_and_second_call)
    del os.environ["NUMBA_CACHE_DIR"]
    print(f"Baron to Segerstolpe, fit and projection: {second:.2f} s, {gigabytes:.2f} GB for the whole process")
    print(
        f"the first call takes {cold - warm:.1f} s more in a new environment, {first - second:.1f} s in a later process"
    )


def beside_pca(reference: AnnData) -> None:
    import scanpy as sc  # Not at the top, where it would count in the memory of the new processes.

    logs = reference.copy()
    sc.pp.normalize_total(logs, target_sum=1e4)
    sc.pp.log1p(logs)

    def pca() -> None:
        sc.pp.highly_variable_genes(logs, n_top_genes=2000)
        variable = logs[:, logs.var["highly_variable"]].to_df().to_numpy()
        sc.pp.pca(sc.pp.scale(variable), n_comps=50, svd_solver="arpack")

    ours, theirs = best_seconds(lambda: cms.tl.cellmentor(reference, "cell_type"), pca)
    print(f"tl.cellmentor on Kang: {ours:.2f} s, {ours / theirs:.2f} x scanpy's variable genes, scaling and PCA")


def two_threads(reference: AnnData, query: AnnData) -> None:
    calls = {
        "tl.cellmentor on Kang": (reference, partial(cms.tl.cellmentor, reference, "cell_type")),
        f"tl.project on {query.n_obs:,} cells": (query, partial(cms.tl.project, query, reference)),
    }
    for name, (adata, call) in calls.items():
        one, two = best_seconds(partial(call, n_jobs=1), partial(call, n_jobs=2))
        by_two = adata.obsm["X_cellmentor_lda"]
        call(n_jobs=1)
        is_same = np.array_equal(by_two, adata.obsm["X_cellmentor_lda"])
        print(f"{name}: two threads are {one / two:.2f} x as fast as one; the same result: {is_same}")


if __name__ == "__main__":
    pancreas_in_new_processes()
    control = read_study("pbmc_kang_ctrl")
    beside_pca(control)
    two_threads(control, concat([read_study("pbmc_kang_stim")] * 10, index_unique="-", keys=range(10)))
