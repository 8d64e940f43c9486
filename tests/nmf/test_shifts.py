"""`batch_key` on a projection, through the public call."""

import numpy as np
import pytest

import cellmentor_sc as cms


@pytest.fixture(scope="module")
def pancreas():
    reference, query = cms.datasets.pancreas()
    cms.tl.cellmentor(reference, "cell_type")
    return reference, query


def projected(query, model, batches=None):
    query = query.copy()
    query.obs["run"] = batches
    cms.tl.project(query, model, batch_key=None if batches is None else "run")
    return query


def accuracy(query):
    return np.mean(query.obs["cellmentor_best_match"].astype(str) == query.obs["cell_type"].astype(str))


def test_a_protocols_shift_is_taken_out_of_the_view_and_not_of_the_factors(pancreas):
    model, query = pancreas
    is_shifted = np.arange(query.n_obs) % 2 == 1
    bias = np.random.default_rng(0).lognormal(0, 1, query.n_vars)
    query = query.copy()
    query.X = query.X.toarray() * np.where(is_shifted[:, None], bias, 1)
    plain, corrected = projected(query, model), projected(query, model, is_shifted)

    def gap(adata):
        is_beta, view = np.asarray(adata.obs["cell_type"] == "beta"), adata.obsm["X_cellmentor_lda"]
        return np.linalg.norm(view[is_beta & is_shifted].mean(axis=0) - view[is_beta & ~is_shifted].mean(axis=0))

    assert gap(corrected) < 0.5 * gap(plain)
    np.testing.assert_array_equal(corrected.obsm["X_cellmentor"], plain.obsm["X_cellmentor"])


@pytest.mark.parametrize("layout", ["one batch", "a type a batch", "islet cells apart", "three cells a batch"])
def test_uneven_and_tiny_batches_do_no_harm(pancreas, layout):
    model, query = pancreas
    batches = {
        "one batch": "all",
        "a type a batch": query.obs["cell_type"],
        "islet cells apart": query.obs["cell_type"].isin(["alpha", "beta", "delta", "gamma"]),
        "three cells a batch": np.arange(query.n_obs) // 3,
    }[layout]
    assert accuracy(projected(query, model, batches)) > accuracy(projected(query, model)) - 0.005


def test_a_new_type_is_not_taken_for_a_shift(pancreas):
    reference, query = pancreas
    model = cms.tl.cellmentor(reference[reference.obs["cell_type"] != "beta"].copy(), "cell_type", copy=True)
    obs = projected(query, model, query.obs["cell_type"]).obs
    assert (obs.loc[obs["cell_type"] == "beta", "cellmentor_label"] == "Unknown").mean() > 0.8
