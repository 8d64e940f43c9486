"""Files and Dask arrays give the result that memory gives, a block at a time."""

import signal
import threading
import tracemalloc
from collections import Counter

import anndata
import dask
import dask.array as da
import h5py
import numpy as np
import pytest
import threadpoolctl
from anndata.experimental import read_elem_lazy, read_lazy
from scipy import sparse

import cellmentor_sc as cms
from cellmentor_sc._data.matrix import blocks, cells, dask_blocks
from cellmentor_sc._transfer import sampling

LAYOUTS = {"dense": sparse.csr_matrix.toarray, "csr": sparse.csr_matrix, "csc": sparse.csc_matrix}
OPENERS = {
    "backed": lambda path: anndata.read_h5ad(path.with_suffix(".h5ad"), backed="r"),
    "lazy h5ad": lambda path: read_lazy(path.with_suffix(".h5ad")),
    "lazy zarr": lambda path: read_lazy(path.with_suffix(".zarr")),
}


@pytest.fixture(scope="module")
def folder(mislabelled, tmp_path_factory, quietly):
    folder = tmp_path_factory.mktemp("cells")
    for name, layout in LAYOUTS.items():
        saved = mislabelled.copy()
        saved.X = layout(saved.X)
        with quietly():
            saved.write_h5ad(folder / f"{name}.h5ad")
            saved.write_zarr(folder / f"{name}.zarr")
    return folder


@pytest.fixture
def opened(quietly):
    """Opens files, and closes them after the test."""
    objects = []

    def open_file(opener, path):
        with quietly():
            objects.append(OPENERS[opener](path))
        return objects[-1]

    yield open_file
    for adata in objects:
        adata.file.close()


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "_ROWS", 64)
    monkeypatch.setattr(blocks, "_STRIP_VALUES", 5_000)
    monkeypatch.setattr(blocks, "_BYTES_IN_MEMORY", 100_000)


def on_dask(adata, layout, chunks):
    adata = adata.copy()
    adata.X = da.from_array(adata.X.toarray(), chunks=chunks)
    if layout != "dense":
        adata.X = adata.X.map_blocks(LAYOUTS[layout])
    return adata


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("opener", OPENERS)
def test_a_file_gives_the_same_result(reader, expected, folder, opened, opener, layout):
    before = (folder / f"{layout}.h5ad").read_bytes()
    reader.assert_same(reader(opened(opener, folder / layout)), expected, tolerance=1e-5)
    assert (folder / f"{layout}.h5ad").read_bytes() == before


@pytest.mark.parametrize(
    ("layout", "chunks"),
    [("dense", (64, 250)), ("csr", ((1, 0, 99, 50), -1)), ("csr", (80, 300)), ("csc", (-1, 250)), ("csc", (80, 300))],
)
def test_a_dask_array_gives_the_same_result(reader, counts, expected, layout, chunks):
    adata = on_dask(counts, layout, chunks)
    reader.assert_same(reader(adata), expected, tolerance=1e-5)
    assert isinstance(adata.X, da.Array)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("opener", ["backed", "lazy zarr"])
def test_every_function_takes_a_file(function, usual, folder, opened, opener):
    function.assert_same(function(opened(opener, folder / "csr")), usual, tolerance=1e-5)


@pytest.mark.parametrize("opener", OPENERS)
def test_a_whole_workflow_from_files(islet_model, islet_query, tmp_path, opened, opener, quietly):
    reference = islet_model.copy()
    reference.obsm["X_umap"] = reference.obsm["X_cellmentor"][:, :2]
    islet_query.var["symbol"] = islet_query.var_names.astype("category")
    islet_query.raw = islet_query
    islet_query.layers["counts"] = islet_query.X.copy()
    islet_query.X = -islet_query.X
    cms.tl.project(islet_query, reference, layer="counts")
    suffix = "zarr" if opener == "lazy zarr" else "h5ad"
    for name, adata in (("reference", reference), ("query", islet_query)):
        with quietly():
            getattr(adata, f"write_{suffix}")(tmp_path / f"{name}.{suffix}")

    results = []
    for query, model in (
        (islet_query, reference),
        (opened(opener, tmp_path / "query"), opened(opener, tmp_path / "reference")),
    ):
        cms.tl.label_clusters(query, "cell_type")
        cms.tl.project_embedding(query, model)
        doubted = [cms.tl.audit_labels(adata, "cell_type", max_probability=1)["position"] for adata in (query, model)]
        found = [list(query.obs["cellmentor_cluster_label"]), query.obsm["X_umap"], *map(list, doubted)]
        cms.tl.project(query, model, batch_key="batch", gene_symbols="symbol")
        results.append([*found, query.obsm["X_cellmentor_lda"], query.uns["cellmentor_projection"]["params"]])
    np.testing.assert_equal(*results)


@pytest.mark.parametrize("opener", ["lazy h5ad", "lazy zarr"])
def test_a_subset_or_a_copy_of_a_lazy_object(islet_model, mislabelled, folder, opened, opener):
    expected = cms.tl.project(mislabelled, islet_model, copy=True).obsm["X_cellmentor"]
    lazy = opened(opener, folder / "csr")
    subset = lazy[20:90]
    cms.tl.project(subset, islet_model)
    np.testing.assert_array_equal(subset.obsm["X_cellmentor"], expected[20:90])
    np.testing.assert_array_equal(cms.tl.project(lazy, islet_model, copy=True).obsm["X_cellmentor"], expected)
    assert (list(lazy.obsm), list(lazy.uns)) == ([], ["source"])


def test_a_subset_or_a_copy_of_a_backed_object_is_refused(islet_model, folder, opened):
    backed = opened("backed", folder / "csr")
    for query, copy in ((backed[:50], False), (backed, True)):
        with pytest.raises(ValueError, match=r"backed by a file.*`query\.to_memory\(\)`"):
            cms.tl.project(query, islet_model, copy=copy)


def counted_chunks(adata, chunks):
    """Return the values on Dask, and the count of the times that each chunk was read."""
    reads, lock = Counter(), threading.Lock()

    def read(chunk, block_id):
        with lock:
            reads[block_id] += 1
        return chunk

    return da.from_array(adata.X.toarray(), chunks).map_blocks(read, meta=np.empty((0, 0), "float32")), reads


@pytest.mark.parametrize(("chunks", "n_passes"), [((3, -1), 2), ((10, 300), 2), ((-1, 20), 1)])
@pytest.mark.parametrize("step", [lambda x: x / x.sum(), lambda x: x * (x.mean(axis=0) >= 0)])
def test_a_lazy_step_over_all_cells_is_done_once(reader, counts, expected, chunks, n_passes, step, monkeypatch):
    monkeypatch.setattr(dask_blocks, "_wave_size", lambda: 32 if chunks[0] == -1 else 4)
    values, reads = counted_chunks(counts, chunks)
    counts.X = step(values)
    reader.assert_same(reader(counts, values="linear"), expected)
    assert max(reads.values()) <= 1 + n_passes


@pytest.mark.parametrize("step", [lambda x: x[::-1][np.argsort(np.arange(150) % 7)], lambda x: x.rechunk((7, -1))])
def test_chunks_that_are_shared_are_not_all_kept(reader, counts, step, monkeypatch):
    monkeypatch.setattr(dask_blocks, "_wave_size", lambda: 4)
    values, reads = counted_chunks(counts, (5, -1))
    prepared = blocks.by_rows(step(values))
    assert len(reads) <= 4
    np.testing.assert_array_equal(prepared.compute(), step(values).compute())


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("opener", ["backed", "lazy h5ad"])
def test_a_file_that_is_stored_by_column_is_read_once(folder, opened, opener, mislabelled, monkeypatch):
    adata, real, sizes = opened(opener, folder / "csc"), h5py.Dataset.__getitem__, []
    if opener == "lazy h5ad":
        adata.X = read_elem_lazy(adata.file["X"], chunks=(-1, 100))

    def read(dataset, *arguments, **options):
        values = real(dataset, *arguments, **options)
        sizes.append(np.size(values) * (dataset.name == "/X/data"))
        return values

    monkeypatch.setattr(h5py.Dataset, "__getitem__", read)
    cms.tl.cellmentor(adata, "cell_type", n_iter=2)
    assert sum(sizes) == mislabelled.X.nnz


@pytest.mark.usefixtures("small_blocks")
def test_blocks_with_no_wanted_row_are_not_read(counts):
    (values, reads), wanted = counted_chunks(counts, (75, -1)), np.isin(np.arange(150), [70, 71])
    for matrix, rows in ((counts.X, range(64, 128)), (values, range(64, 75))):
        found = blocks.map_blocks(matrix, lambda _, at: list(at), np.arange(150), wanted=wanted, n_jobs=1, task="")
        assert list(found) == [list(rows)]
    assert reads == {(0, 0): 1}


@pytest.mark.parametrize("opener", ["lazy h5ad", "lazy zarr"])
def test_a_layer_of_a_lazy_file_is_streamed(reader, counts, expected, tmp_path, opened, opener, quietly):
    counts.layers["counts"], counts.X = counts.X, None
    with quietly():
        counts.write_h5ad(tmp_path / "cells.h5ad") if "h5ad" in opener else counts.write_zarr(tmp_path / "cells.zarr")
    adata = opened(opener, tmp_path / "cells")
    reader.assert_same(reader(adata, layer="counts"), expected)
    assert isinstance(adata.layers["counts"], da.Array)


@pytest.fixture(scope="module")
def tall(islets, tmp_path_factory, quietly):
    """Files of 4,500 cells, most of whose values lie on genes that the model does not use."""
    adata = anndata.concat([islets[0]] * 30, index_unique="-")
    adata = anndata.AnnData(sparse.hstack([adata.X] * 4, format="csr"), adata.obs)
    adata.var_names = [f"{name}{'x' * copy}" for copy in range(4) for name in islets[0].var_names]
    folder = tmp_path_factory.mktemp("tall")
    for name, layout in LAYOUTS.items():
        with quietly():
            anndata.AnnData(layout(adata.X), adata.obs, adata.var).write_h5ad(folder / f"{name}.h5ad")
    return folder, adata.X.data.nbytes + adata.X.indices.nbytes


@pytest.mark.parametrize(
    ("reader", "opener", "layout"),
    [
        ("cellmentor", "backed", "csr"),
        ("project", "backed", "dense"),
        ("project", "backed", "csc"),
        ("project", "lazy h5ad", "csr"),
    ],
    indirect=["reader"],
)
def test_the_whole_matrix_is_never_held(reader, tall, opened, opener, layout, monkeypatch):
    monkeypatch.setattr(sampling, "_MOST_VALUES", 100_000)
    monkeypatch.setattr(blocks, "_ROWS", 128)
    monkeypatch.setattr(blocks, "_STRIP_VALUES", 200_000)
    monkeypatch.setattr(blocks, "_BYTES_IN_MEMORY", 100_000)
    folder, n_bytes = tall
    adata = opened(opener, folder / layout)
    if opener == "lazy h5ad":
        adata.X = read_elem_lazy(adata.file["X"], chunks=(200, -1))
    options = {"max_cells": 100, "mask_var": np.arange(2400) < 300} if reader.name == "cellmentor" else {}
    with dask.config.set(scheduler="synchronous"):
        reader(adata, n_jobs=1, **options)  # Compiling and importing take memory too.
        tracemalloc.start()
        try:
            reader(adata, n_jobs=1, **options)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < n_bytes / 2


@pytest.fixture
def interruptible():
    """A process that a script starts in the background inherits an ignored SIGINT."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize(
    ("reader", "storage"), [("cellmentor", "memory"), ("project", "memory"), ("project", "dask")], indirect=["reader"]
)
def test_an_interrupt_stops_the_work_and_changes_nothing(reader, counts, storage, monkeypatch, unchanged):
    adata = on_dask(counts, "csr", (1, -1)) if storage == "dask" else counts
    adata.obsm["X_cellmentor"] = np.ones((150, 2))
    real, calls = cells._linear, []

    def interrupted(*arguments):
        calls.append(None)
        if len(calls) == 5:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return real(*arguments)

    monkeypatch.setattr(blocks, "_ROWS", 1)
    monkeypatch.setattr(cells, "_linear", interrupted)
    with (
        unchanged(adata, ["obs", "var", "obsm", "varm", "uns"]),
        dask.config.set(num_workers=2),
        pytest.raises(KeyboardInterrupt),
    ):
        reader(adata, n_jobs=2)
    assert len(calls) < 50


def test_dask_threads_leave_blas_as_it_was(reader, counts):
    with threadpoolctl.threadpool_limits(2, "blas"), dask.config.set(scheduler="threads", num_workers=4):
        before = threadpoolctl.threadpool_info()
        reader(on_dask(counts, "dense", (10, -1)))
        assert threadpoolctl.threadpool_info() == before
