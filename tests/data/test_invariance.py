"""Seeded properties: what must not change a result."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import cellmentor_sc as cms
from cellmentor_sc._data.matrix import blocks

seeds = st.integers(0, 2**32 - 1)
layouts = st.sampled_from([sparse.csr_matrix, sparse.csc_array, sparse.csr_matrix.toarray])


def rearranged(read, adata, seed, layout, block_rows, n_jobs):
    rng = np.random.default_rng(seed)
    adata = adata[rng.permutation(150), rng.permutation(600)].copy()
    adata.X = layout(adata.X)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "_ROWS", block_rows)
        return read(adata, n_jobs=n_jobs)


@settings(max_examples=10)
@given(seed=seeds, layout=layouts, block_rows=st.integers(3, 160), n_jobs=st.integers(1, 2))
def test_order_storage_block_size_and_threads(reader, mislabelled, seed, layout, block_rows, n_jobs):
    found, expected = rearranged(reader, mislabelled, seed, layout, block_rows, n_jobs), reader(mislabelled)
    reader.assert_same(found, expected, tolerance=1e-5)
    assert list(found.index) == list(expected.index)


def test_nor_do_they_matter_to_any_function(function, mislabelled, usual, seed):
    # Neighbours are found on rounded coordinates, which the order of a sum in float32 can move by one step.
    tolerance = 1e-3 if function.name == "project" else 1e-5
    function.assert_same(rearranged(function, mislabelled, seed, sparse.csc_array, 37, 2), usual, tolerance=tolerance)


@pytest.mark.parametrize("reader", ["cellmentor", "project"], indirect=True)
def test_order_with_batches(reader, mislabelled, seed):
    rng = np.random.default_rng(seed)
    adata = mislabelled.copy()
    adata.obs["plate"] = rng.choice(["a", "b", "c"], 150)
    options = {"batch_key": "plate"} | ({"max_cells": 100} if reader.name == "cellmentor" else {})
    shuffled = adata[rng.permutation(150), rng.permutation(600)].copy()
    reader.assert_same(reader(shuffled, **options), reader(adata, **options), tolerance=1e-4)


@pytest.mark.parametrize("function", ["project"], indirect=True)
@settings(max_examples=10)
@given(cells=st.lists(st.integers(0, 149), min_size=1, max_size=9, unique=True))
def test_a_cell_does_not_depend_on_its_company(function, mislabelled, cells):
    part, whole = (function(adata.copy(), adapt=False) for adata in (mislabelled[cells], mislabelled))
    function.assert_same(part, whole.iloc[cells], tolerance=1e-5)


@pytest.mark.parametrize("flavor", ["default", "paper"])
def test_one_thread_and_two_agree_to_the_last_bit(flavor):
    results = []
    for n_jobs in (1, 2):
        reference, query = cms.datasets.pancreas()
        cms.tl.cellmentor(reference, "cell_type", flavor=flavor, n_factors=16, n_iter=5, n_jobs=n_jobs)
        query = cms.tl.project(query[:, 500:], reference, batch_key="batch", n_jobs=n_jobs, copy=True)
        results.append([dict(reference.obsm), dict(query.obsm), query.obs["cellmentor_novelty"].to_numpy()])
    np.testing.assert_equal(*results)
