import anndata
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms


def test_the_slots_written(islet_projected, islet_model):
    obs, probabilities = islet_projected.obs, islet_projected.obsm["cellmentor_probabilities"]
    record, model = islet_projected.uns["cellmentor_projection"], islet_model.uns["cellmentor"]
    assert (record["model_id"], record["coverage"], record["values"]) == (model["id"], 1, "linear")
    assert islet_projected.obsm["X_cellmentor"].min() >= 0
    np.testing.assert_array_equal(islet_projected.varm["cellmentor"], islet_model.varm["cellmentor"])
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-5)
    np.testing.assert_array_equal(obs["cellmentor_best_match"], record["classes"][probabilities.argmax(axis=1)])
    assert obs["cellmentor_confidence"].between(0, 1).all()
    is_known = obs["cellmentor_label"] != "Unknown"
    assert list(obs["cellmentor_label"][is_known]) == list(obs["cellmentor_best_match"][is_known])
    assert np.mean(obs["cellmentor_label"].astype(str) == obs["cell_type"].astype(str)) > 0.8


@pytest.mark.parametrize("options", [{}, {"flavor": "paper", "n_iter": 5}, {"max_cells": 50}])
def test_the_reference_gets_its_own_factors(islet_reference, options):
    reference = cms.tl.cellmentor(islet_reference, "cell_type", copy=True, **options)
    cms.tl.project(islet_reference, reference, adapt=False)
    for name, values in reference.obsm.items():
        np.testing.assert_allclose(islet_reference.obsm[name], values, atol=1e-5 * values.max())


def test_a_reference_can_be_projected_in_place(islet_model):
    reference = islet_model.copy()
    cms.tl.project(reference, reference)
    assert reference.uns["cellmentor"]["id"] == reference.uns["cellmentor_projection"]["model_id"]


def test_the_querys_labels_play_no_part(islet_query, islet_model, islet_projected):
    del islet_query.obs["cell_type"]
    cms.tl.project(islet_query, islet_model)
    pd.testing.assert_frame_equal(islet_query.obs, islet_projected.obs.drop(columns="cell_type"))


def test_novelty_threshold(islet_query, islet_model, islet_projected):
    novelty = islet_projected.obs["cellmentor_novelty"]
    for threshold, n_unknown in ((np.inf, 0), (float(novelty.quantile(0.7)), 30)):
        cms.tl.project(islet_query, islet_model, novelty_threshold=threshold)
        assert (islet_query.obs["cellmentor_label"] == "Unknown").sum() == n_unknown
    with pytest.warns(UserWarning, match="of the cells are Unknown"):
        cms.tl.project(islet_query, islet_model, novelty_threshold=float(novelty.quantile(0.2)))


def test_adapting_moves_the_view_and_not_the_factors(islet_query, islet_model):
    alone = cms.tl.project(islet_query, islet_model, adapt=False, copy=True)
    cms.tl.project(islet_query, islet_model, batch_key="batch")
    np.testing.assert_array_equal(islet_query.obsm["X_cellmentor"], alone.obsm["X_cellmentor"])

    def distance_from_reference(query):
        own, target = (
            pd.DataFrame(adata.obsm["X_cellmentor_lda"]).groupby(adata.obs["cell_type"].to_numpy()).mean()
            for adata in (query, islet_model)
        )
        return np.linalg.norm(own - target)

    assert distance_from_reference(islet_query) < distance_from_reference(alone)


def test_batches_of_one_cell(islet_query, islet_model, islet_projected):
    islet_query.obs["cell"] = np.minimum(np.arange(100), 25)
    cms.tl.project(islet_query, islet_model, batch_key="cell")
    assert np.mean(islet_query.obs["cellmentor_best_match"] == islet_projected.obs["cellmentor_best_match"]) > 0.9


def test_key_key_added_and_copy(islet_query, islet_model, unchanged, refuses):
    both = cms.tl.cellmentor(islet_model, "cell_type", n_factors=6, key_added="small", copy=True)
    with unchanged(islet_query), unchanged(both):
        query = cms.tl.project(islet_query, both, key="small", copy=True)
    assert query.obsm["X_small"].shape[1] == 6
    assert cms.tl.project(query, both, key_added="large") is None
    assert query.uns["large_projection"]["model_id"] == islet_model.uns["cellmentor"]["id"]
    assert {"small_label", "large_label"} <= set(query.obs.columns)
    names = (*query.obs, *query.obsm, *query.varm, *query.uns)
    assert [name for name in names if "cellmentor" in name] == ["cellmentor_written"]
    with refuses(query, "Pass one of these as `key=`: 'cellmentor', 'small'"):
        cms.tl.project(query, both, key="medium")


def test_a_second_projection_leaves_nothing_of_the_first(islet_projected, islet_reference, islet_query):
    cms.tl.label_clusters(islet_projected, "batch")
    islet_projected.uns["cellmentor_label_colors"] = ["red"] * 6
    cms.tl.cellmentor(islet_reference, "cell_type", flavor="paper", n_iter=20)
    for query in (islet_projected, islet_query):
        cms.tl.project(query, islet_reference)
    pd.testing.assert_frame_equal(islet_projected.obs, islet_query.obs, check_like=True)
    assert (set(islet_projected.obsm), set(islet_projected.uns)) == (set(islet_query.obsm), set(islet_query.uns))


def test_a_querys_own_model_is_not_overwritten(islet_query, islet_model, refuses):
    cms.tl.cellmentor(islet_query, "cell_type")
    with refuses(islet_query, "has a model of its own.*`key_added=`"):
        cms.tl.project(islet_query, islet_model)


def test_swapped_arguments_are_named(islet_query, islet_model, refuses):
    with refuses(islet_model, "The query comes first"):
        cms.tl.project(islet_model, islet_query)


@pytest.mark.parametrize("threshold", [np.nan, None, "1"])
def test_a_wrong_threshold_is_refused(islet_query, islet_model, refuses, threshold):
    with refuses(islet_query, "`novelty_threshold=.*Pass a number"):
        cms.tl.project(islet_query, islet_model, novelty_threshold=threshold)


def test_a_model_may_be_a_path_or_a_name(islet_query, islet_model, islet_projected, refuses, tmp_path):
    with refuses(islet_query, "is no file, and no ready model: those are 'blood', 'pancreas'"):
        cms.tl.project(islet_query, "liver")
    cms.write_model(islet_model, tmp_path / "model.h5")
    pd.testing.assert_frame_equal(
        cms.tl.project(islet_query, tmp_path / "model.h5", copy=True).obs, islet_projected.obs
    )
    query = cms.tl.project(cms.datasets.pancreas()[1][:50], "pancreas", copy=True)
    assert query.uns["cellmentor_projection"]["model_id"] == cms.datasets.model("pancreas").content["id"]


def test_labels_only_gives_the_same_labels_and_no_table(islet_model, islet_projected, refuses):
    query = cms.tl.project(islet_projected, islet_model, labels_only=True, copy=True)
    pd.testing.assert_frame_equal(query.obs, islet_projected.obs)
    assert [*query.obsm, *query.varm] == []
    with refuses(query, "without `labels_only=True`"):
        cms.get.clusters(query, "batch")


def test_a_subset_of_the_reference_keeps_the_whole_model(islet_query, islet_model, islet_projected):
    cms.tl.project(islet_query, islet_model[:3, :10])
    pd.testing.assert_frame_equal(islet_query.obs, islet_projected.obs)


def test_concat_keeps_the_model_or_the_error_says_it_is_gone(islet_query, islet_model, islet_projected, refuses):
    halves = [islet_model[:70], islet_model[70:]]
    with refuses(islet_query, "it is gone.*uns_merge='first'"):
        cms.tl.project(islet_query, anndata.concat(halves))
    for merge in ("first", "same"):
        cms.tl.project(islet_query, anndata.concat(halves, uns_merge=merge))
        pd.testing.assert_frame_equal(islet_query.obs, islet_projected.obs)


@pytest.mark.parametrize("merge", ["same", "unique"])
def test_what_concat_leaves_of_two_models_is_refused(islet_query, islet_model, islet_reference, refuses, merge):
    cms.tl.cellmentor(islet_reference, "cell_type", rng=1)
    joined = anndata.concat([islet_model[:70], islet_reference[70:]], uns_merge=merge)
    with refuses(islet_query, "lacks its field.*`anndata.concat`"):
        cms.tl.project(islet_query, joined)
