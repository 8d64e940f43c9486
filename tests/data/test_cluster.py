"""On a Dask cluster the blocks are worked on by the workers, and the loss of one changes nothing."""

import os
import signal
from functools import partial

import dask.array as da
import numpy as np
import pytest
from anndata.experimental import read_lazy
from distributed import Client, LocalCluster
from scipy import sparse

import cellmentor_sc as cms
from cellmentor_sc._data.matrix import cells, columns

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("workers"),
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def in_chunks(adata, read=sparse.csr_matrix):
    adata = adata.copy()
    dense = da.from_array(adata.X.toarray(), chunks=(25, -1))
    adata.X = dense.map_blocks(read, meta=sparse.csr_matrix((0, 0), dtype="float32"))
    return adata


@pytest.fixture
def no_block_here(monkeypatch):
    """The workers import the package afresh, so only this process is barred from the work."""
    for module in (cells, columns):
        monkeypatch.setattr(module, "gather", partial(pytest.fail, "a block was worked on by the client"))


@pytest.mark.parametrize("reader", ["matrix", "cellmentor"], indirect=True)
def test_the_workers_give_the_same_result(reader, expected, counts, client, no_block_here):
    reader.assert_same(reader(in_chunks(counts)), expected, tolerance=1e-5)


def test_the_workers_keep_what_all_chunks_share(reader, expected, counts, client, no_block_here):
    values = da.from_array(counts.X.toarray(), chunks=(25, -1)).persist()
    counts.X = values / values.sum()
    reader.assert_same(reader(counts), expected)


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_the_workers_read_a_lazy_file(
    islet_query, islet_model, islet_projected, client, tmp_path, suffix, quietly, no_block_here
):
    with quietly():
        getattr(islet_query, f"write_{suffix}")(tmp_path / f"cells.{suffix}")
        query = read_lazy(tmp_path / f"cells.{suffix}")
    cms.tl.project(query, islet_model)
    np.testing.assert_array_equal(query.obsm["X_cellmentor"], islet_projected.obsm["X_cellmentor"])


def test_a_worker_killed_during_a_projection(islet_model, counts, client, tmp_path):
    expected = cms.tl.project(counts, islet_model, copy=True)
    workers, mark = set(client.run(os.getpid).values()), tmp_path / "killed"

    def read_or_die(block, block_id):
        if block_id[0] == 4 and os.getpid() in workers and not mark.exists():
            mark.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return sparse.csr_matrix(block)

    query = in_chunks(counts, read=read_or_die)
    cms.tl.project(query, islet_model)
    client.wait_for_workers(2)
    assert int(mark.read_text()) in workers - set(client.run(os.getpid).values())
    np.testing.assert_equal(dict(query.obsm), dict(expected.obsm))
    assert query.obs.equals(expected.obs)
