import anndata
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms


def plant_wrong_labels(adata, model):
    """Give a clear cell of each type the label of another, and return their positions and true labels."""
    labels = adata.obs["cell_type"]
    own = cms.tl.project(adata, model, copy=True).obsm["cellmentor_probabilities"][range(adata.n_obs), labels.cat.codes]
    cells = pd.Series(own).groupby(labels.to_numpy()).idxmax().to_numpy()
    truth = labels.iloc[cells].to_numpy(str)
    adata.obs.loc[adata.obs_names[cells], "cell_type"] = np.roll(truth, 1)
    return cells, truth


@pytest.mark.parametrize("state", ["unfitted", "fitted", "fitted as published", "projected"])
def test_planted_labels_are_found(islet_reference, islet_query, islet_model, unchanged, state):
    adata = islet_query if state == "projected" else islet_reference
    cells, truth = plant_wrong_labels(adata, islet_model)
    if state == "projected":
        cms.tl.project(adata, islet_model)
    elif state != "unfitted":
        cms.tl.cellmentor(adata, "cell_type", flavor="default" if state == "fitted" else "paper")
    with unchanged(adata):
        doubted = cms.tl.audit_labels(adata, "cell_type")
    assert list(doubted.loc[adata.obs_names[cells], "suggested"]) == list(truth)
    assert len(doubted) <= len(cells) + 10
    assert list(doubted.index) == list(adata.obs_names[doubted["position"]])
    assert list(doubted["given"]) == list(adata.obs["cell_type"].iloc[doubted["position"]])
    assert doubted["given_probability"].is_monotonic_increasing
    assert (doubted["given_probability"] < doubted["suggested_probability"]).all()


def test_wrong_labels_of_one_kind_are_found():
    reference, _ = cms.datasets.pancreas()
    wrong = reference.obs_names[reference.obs["cell_type"] == "acinar"][::5]
    reference.obs.loc[wrong, "cell_type"] = "beta"
    doubted = cms.tl.audit_labels(reference, "cell_type")
    assert wrong.isin(doubted.index).mean() > 0.8
    assert len(doubted) < len(wrong) + 0.02 * reference.n_obs


def test_max_probability(islet_projected, refuses):
    islet_projected.obs["guess"] = "beta"
    every = cms.tl.audit_labels(islet_projected, "guess", max_probability=1)
    assert len(every) == (islet_projected.obs["cellmentor_best_match"] != "beta").sum()
    cut = float(every["given_probability"].iloc[39])
    assert list(cms.tl.audit_labels(islet_projected, "guess", max_probability=cut).index) == list(every.index[:40])
    with refuses(islet_projected, "between 0 and 1"):
        cms.tl.audit_labels(islet_projected, "guess", max_probability=5)


def test_the_fits_matrix_is_read_again(counts):
    expected = cms.tl.audit_labels(counts, "cell_type", max_probability=1)
    counts.layers["counts"] = counts.X.copy()
    counts.X = -counts.X
    cms.tl.cellmentor(counts, "cell_type", layer="counts")
    assert list(cms.tl.audit_labels(counts, "cell_type", max_probability=1).index) == list(expected.index)


def test_a_small_subset_of_a_fitted_reference(islet_model):
    subset = islet_model[islet_model.obs["cell_type"].isin(["acinar", "beta"])][:24].copy()
    subset.obs.loc[subset.obs_names[subset.obs["cell_type"] == "acinar"][0], "cell_type"] = "beta"
    assert list(cms.tl.audit_labels(subset, "cell_type", max_probability=1)["suggested"]) == ["acinar"]


def test_labels_that_the_model_does_not_know(islet_projected, refuses, caplog):
    islet_projected.obs["own"] = islet_projected.obs["cell_type"].cat.rename_categories({"beta": "β"})
    assert "β" not in set(cms.tl.audit_labels(islet_projected, "own", max_probability=1)["given"])
    assert "not checked: 'β'" in caplog.text
    with refuses(islet_projected, "No label in .* is one of the model's"):
        cms.tl.audit_labels(islet_projected, "batch")


def test_after_concat_the_error_says_what_is_gone(islet_projected, refuses):
    joined = anndata.concat([islet_projected[:50], islet_projected[50:]])
    with refuses(joined, "it is gone.*uns_merge='first'"):
        cms.tl.audit_labels(joined, "cell_type")
