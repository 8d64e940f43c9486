"""Fit and project up to a million cells from disk, and project on a Dask cluster that loses a worker.

The cells are real ones, resampled and thinned, in a temporary folder that needs up to 15 GB.
"""

import os
import signal
import tempfile
import threading
from functools import partial
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from _measure import in_new_process, seconds
from _resampled import resampled, studies
from distributed import Client, LocalCluster

import cellmentor_sc as cms

PART_CELLS = 50_000
SUBTYPES = 100


def write_atlas(path: Path, study: ad.AnnData, n_cells: int) -> Path:
    tables = []
    ad.AnnData(var=study.var[[]]).write_h5ad(path)
    with h5py.File(path, "a") as file:
        for start in range(0, n_cells, PART_CELLS):
            part = resampled(study, PART_CELLS, SUBTYPES, seed=start)
            tables.append(part.obs)
            if start:
                ad.io.sparse_dataset(file["X"]).append(part.X)
            else:
                ad.io.write_elem(file, "X", part.X, dataset_kwargs={"indptr_dtype": np.int64})
        ad.io.write_elem(file, "obs", pd.concat(tables).set_axis(pd.RangeIndex(n_cells).astype(str)))
    return path


def fit(path: Path, label_key: str, max_cells: int | None) -> float:
    atlas = ad.read_h5ad(path, backed="r")
    return seconds(partial(cms.tl.cellmentor, atlas, label_key, max_cells=max_cells))


def project(path: Path, model_path: Path) -> float:
    atlas = ad.read_h5ad(path, backed="r")
    return seconds(partial(cms.tl.project, atlas, cms.read_model(model_path)))


def read(path: Path) -> None:
    for _ in ad.read_h5ad(path, backed="r").chunked_X(PART_CELLS // 10):
        pass


def with_a_worker_killed(path: Path, model_path: Path) -> None:
    model, results = cms.read_model(model_path), []
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster, Client(cluster) as client:
        worker = next(iter(client.run(os.getpid).values()))
        for kills in (False, True):
            atlas = ad.experimental.read_lazy(path)
            if kills:
                threading.Timer(results[0][0] / 3, os.kill, (worker, signal.SIGKILL)).start()
            results.append((seconds(partial(cms.tl.project, atlas, model)), atlas.obsm["X_cellmentor"]))
    (calm, expected), (disturbed, found) = results
    print(
        f"projection on two Dask workers: {calm:.1f} s, and {disturbed:.1f} s with one killed;",
        f"the same result: {np.array_equal(found, expected)}",
    )


def main(folder: Path) -> None:
    (data, study, _), model_path = studies(), folder / "model.h5"
    cms.write_model(cms.tl.cellmentor(study, "cell_type", copy=True), model_path)
    small, large = (write_atlas(folder / f"{n_cells}.h5ad", study, n_cells) for n_cells in (100_000, 1_000_000))
    print(f"1,000,000 cells x {study.n_vars:,} genes of {data}: {large.stat().st_size / 1e9:.1f} GB on disk")

    (from_disk, gigabytes), reading = in_new_process(project, large, model_path), seconds(partial(read, large))
    print(f"projection: {from_disk:.1f} s, {gigabytes:.2f} GB, {from_disk / reading:.1f} x anndata's reading alone")
    fits = {
        "100,000 cells": (small, "cell_type", 20_000),
        "1,000,000 cells": (large, "cell_type", 20_000),
        "100,000 cells of 100 types": (small, "subtype", 20_000),
        "100,000 cells with max_cells=None": (small, "cell_type", None),
    }
    for name, arguments in fits.items():
        print("fit on {}: {:.1f} s, {:.2f} GB".format(name, *in_new_process(fit, *arguments)))
    with_a_worker_killed(large, model_path)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
