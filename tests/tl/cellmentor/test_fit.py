import numpy as np
import pytest

import cellmentor_sc as cms


def fitted(adata, **options):
    return cms.tl.cellmentor(adata, "cell_type", copy=True, **options)


def accuracy(query, reference):
    labelled = cms.tl.project(query, reference, copy=True)
    return np.mean(labelled.obs["cellmentor_best_match"].astype(str) == labelled.obs["cell_type"].astype(str))


def test_the_slots_written(islet_model, islet_reference):
    model = islet_model.uns["cellmentor"]
    n_factors = model["params"]["n_factors"]
    assert set(islet_model.obsm) == {"X_cellmentor", "X_cellmentor_lda"}
    assert list(islet_model.obs.columns) == [*islet_reference.obs.columns, "cellmentor_fingerprint"]
    assert islet_model.obsm["X_cellmentor"].shape == (150, n_factors)
    assert islet_model.obsm["X_cellmentor"].min() >= 0
    assert model["W"].min() >= 0
    np.testing.assert_array_equal(islet_model[:, model["genes"]].varm["cellmentor"], model["W"])
    assert not islet_model.varm["cellmentor"][~islet_model.var_names.isin(model["genes"])].any()
    assert model["loss"]["total"].iloc[-1] < model["loss"]["total"].iloc[0]


def test_the_papers_flavor(islet_reference, islet_query):
    reference = fitted(islet_reference, flavor="paper")
    model = reference.uns["cellmentor"]
    assert set(reference.obsm) == {"X_cellmentor"}
    assert model["params"]["n_factors"] == max(model["rank"]["rank"], 5)
    assert model["tuning"]["adaptive_round"].max() > 0
    assert accuracy(islet_query, reference) > 0.8
    assert "X_cellmentor_lda" not in cms.tl.project(islet_query, reference, copy=True).obsm


def test_each_start_gives_a_model_of_its_own_that_labels_well(islet_reference, islet_query):
    models = [fitted(islet_reference, init=init) for init in ("regulated", "uniform", "nndsvd", "genes", "cells")]
    assert len({model.uns["cellmentor"]["id"] for model in models}) == 5
    assert min(accuracy(islet_query, model) for model in models) > 0.8


@pytest.mark.parametrize("weights", ["trust", "difficulty", "fixed"])
def test_each_kind_of_weights(islet_reference, islet_query, weights):
    reference = fitted(islet_reference, weights=weights)
    assert reference.uns["cellmentor"]["params"]["weights"] == weights
    assert accuracy(islet_query, reference) > 0.8


def test_a_grid_is_searched_and_its_best_point_used(islet_reference):
    model = fitted(islet_reference, alpha=[0, 2], beta=0, gamma=np.array([0, 0.01]), n_factors=8).uns["cellmentor"]
    trials = model["tuning"]
    assert sorted(zip(trials["alpha"], trials["gamma"], strict=True)) == [(0, 0), (0, 0.01), (2, 0), (2, 0.01)]
    best = trials.loc[trials["nmi"].idxmax()]
    assert all(model["params"][name] == best[name] for name in ("alpha", "beta", "gamma", "delta"))


def test_a_beta_that_runs_away_is_lowered(islet_reference):
    with pytest.warns(UserWarning, match="`beta` pushed the types apart"):
        reference = fitted(islet_reference, beta=1000)
    assert reference.uns["cellmentor"]["params"]["beta"] < 1000
    assert np.isfinite(reference.obsm["X_cellmentor"]).all()


def test_n_factors_and_n_iter(islet_reference):
    reference = fitted(islet_reference, n_factors=np.int64(7), n_iter=3)
    assert reference.obsm["X_cellmentor"].shape[1] == 7
    assert len(reference.uns["cellmentor"]["loss"]) <= 2 * 3


@pytest.mark.parametrize("n_factors", [1, 2])
def test_fewer_factors_than_types(islet_reference, islet_query, n_factors, quietly):
    reference = fitted(islet_reference, n_factors=n_factors)
    with quietly():
        cms.tl.project(islet_query, reference)
    assert np.isfinite(islet_query.obsm["cellmentor_probabilities"]).all()


def test_mask_var_replaces_the_markers_and_include_adds_to_it(islet_reference):
    islet_reference.var["mine"] = np.arange(600) < 100
    own = islet_reference.var_names[-1]
    genes = fitted(islet_reference, mask_var="mine", include=[own]).uns["cellmentor"]["genes"]
    assert set(genes) == {*islet_reference.var_names[:100], own}


def test_earlier_results_are_read_only_when_asked(islet_reference, islet_model):
    islet_reference.var["cellmentor_gene"] = islet_reference.var["highly_variable"] = np.arange(600) < 100
    islet_reference.uns["cellmentor_rank"] = {"rank": 3}
    assert fitted(islet_reference).uns["cellmentor"]["id"] == islet_model.uns["cellmentor"]["id"]


def test_batch_key_draws_the_batches_together(islet_reference):
    rng = np.random.default_rng(0)
    is_second = np.arange(150) % 2 == 0
    values = islet_reference.X.toarray()
    values[is_second] = rng.poisson(values[is_second] * rng.lognormal(0, 1, 600))
    islet_reference.X, islet_reference.obs["protocol"] = values, is_second

    def gap(reference):
        view = reference.obsm["X_cellmentor_lda"]
        return np.linalg.norm(view[is_second].mean(axis=0) - view[~is_second].mean(axis=0)) / view.std()

    assert gap(fitted(islet_reference, batch_key="protocol")) < 0.8 * gap(fitted(islet_reference))


def test_max_cells_keeps_rare_types_and_says_so(islet_reference, caplog):
    is_delta = islet_reference.obs["cell_type"] == "delta"
    adata = islet_reference[~is_delta | (is_delta.cumsum() <= 6)]
    reference = fitted(adata, max_cells=66)
    model = reference.uns["cellmentor"]
    assert list(model["class_sizes"]) == [15, 15, 15, 6, 15]
    assert (model["params"]["n_fitted_cells"], model["params"]["n_labelled_cells"]) == (66, 126)
    assert "sample of 66 of the 126 labelled cells" in caplog.text
    assert "every cell of 'delta'" in caplog.text
    assert reference.obsm["X_cellmentor"].any(axis=1).all()

    caplog.clear()
    assert fitted(adata, max_cells=None).uns["cellmentor"]["params"]["n_fitted_cells"] == 126
    assert "sample of" not in caplog.text


def test_the_seed_decides(islet_reference, islet_model):
    ids = [fitted(islet_reference, rng=rng).uns["cellmentor"]["id"] for rng in (np.random.default_rng(0), 1)]
    assert ids[0] == islet_model.uns["cellmentor"]["id"] != ids[1]


def test_key_added_keeps_two_models_apart(islet_model, unchanged):
    with unchanged(islet_model):
        both = fitted(islet_model, n_factors=6, key_added="small")
    assert set(both.obsm) == {"X_cellmentor", "X_cellmentor_lda", "X_small", "X_small_lda"}
    assert (both.varm["small"].shape[1], both.uns["small"]["W"].shape[1]) == (6, 6)
    np.testing.assert_array_equal(both.obsm["X_cellmentor"], islet_model.obsm["X_cellmentor"])


def test_a_fit_leaves_nothing_of_an_earlier_projection(islet_projected, islet_query):
    cms.tl.label_clusters(islet_projected, "batch")
    islet_projected.uns["cellmentor_label_colors"] = ["red"] * 6
    assert cms.tl.cellmentor(islet_projected, "cell_type", flavor="paper", n_iter=2) is None
    assert list(islet_projected.obs.columns) == [*islet_query.obs.columns, "cellmentor_fingerprint"]
    assert set(islet_projected.obsm) == {"X_cellmentor"}
    assert set(islet_projected.uns) == {"source", "cellmentor"}


def test_a_fit_does_not_remove_its_own_labels(islet_projected, refuses):
    with refuses(islet_projected, "would replace the projection.*`key_added=`"):
        cms.tl.cellmentor(islet_projected, "cellmentor_label")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"flavor": "seurat"}, "Pass one of 'default', 'paper'"),
        ({"init": "random"}, "`init='random'` is not known"),
        ({"weights": [1, 2]}, "is not known"),
        ({"n_factors": 0}, "whole number, from 1"),
        ({"n_factors": 7.5}, "whole number, from 1"),
        ({"n_factors": "auto"}, "whole number.*'estimate'"),
        ({"n_factors": 200}, "Pass at most 150"),
        ({"n_iter": 10**9}, "from 1 to 100,000"),
        ({"alpha": -1}, "must be a number from 0"),
        ({"beta": [1, np.nan]}, "must be a number from 0"),
        ({"gamma": []}, "must be a number from 0"),
        ({"alpha": range(20), "beta": range(20)}, "grid of 400 fits"),
        ({"max_cells": 10}, "too few for 5 types"),
        ({"max_cells": 0.5}, "whole number"),
        ({"max_cells": "all"}, "whole number"),
        ({"mask_var": np.arange(600) < 3}, "only 3 genes.*Widen `mask_var`"),
        ({"batch_key": "cell_type"}, "are both 'cell_type'"),
        ({"batch_key": ["batch"]}, "must be the name of a column"),
        ({"key_added": "a/b"}, "cannot be saved"),
        ({"key_added": "source"}, "something other than a CellMentor model"),
        ({"n_jobs": 0}, "no number of threads"),
    ],
)
def test_a_wrong_option_is_refused(islet_reference, refuses, options, words):
    with refuses(islet_reference, words):
        cms.tl.cellmentor(islet_reference, "cell_type", **options)
