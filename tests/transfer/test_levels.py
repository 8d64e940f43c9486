"""One model over coarse and fine labels."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms
from cellmentor_sc._transfer.labels import LabelTree, trusted_levels

LINEAGES = {"alpha": "endocrine", "beta": "endocrine", "delta": "endocrine", "acinar": "exocrine", "ductal": "exocrine"}
LEVELS = ["lineage", "cell_type"]


@pytest.fixture
def reference(islet_reference):
    islet_reference.obs["cell_type"] = islet_reference.obs["cell_type"].astype(str)
    islet_reference.obs["lineage"] = islet_reference.obs["cell_type"].map(LINEAGES)
    return islet_reference


def test_a_label_is_the_finest_of_the_best_types_lineage_that_holds():
    lineages = np.array([["T", "CD4"], ["T", "CD8"], ["B", ""]], dtype=object)
    probabilities = np.array([[0.8, 0.1, 0.1], [0.5, 0.45, 0.05], [0.05, 0.05, 0.9], [0.3, 0.3, 0.4]])
    levels, confidence = trusted_levels(probabilities, LabelTree(lineages), 0.7)
    assert list(levels) == [1, 0, 0, 0]
    np.testing.assert_allclose(confidence, [0.8, 0.95, 0.9, 0.4], rtol=1e-6)


def test_a_cell_between_two_fine_types_gets_their_coarse_label(reference, islet_query, tmp_path):
    cms.tl.cellmentor(reference, LEVELS)
    cms.write_model(reference, tmp_path / "model.h5")
    shares = pd.DataFrame(islet_query.X.toarray()).groupby(islet_query.obs["cell_type"].to_numpy()).mean()
    blend = np.linspace(0, 1, 200)[:, None]
    between = np.expm1(
        blend * np.log1p(shares.loc[["alpha"]].to_numpy()) + (1 - blend) * np.log1p(shares.loc[["delta"]].to_numpy())
    )
    query = ad.AnnData(between, var=islet_query.var)
    cms.tl.project(query, cms.read_model(tmp_path / "model.h5"), values="linear", novelty_threshold=np.inf)
    obs = query.obs
    assert list(pd.unique(obs["cellmentor_label"].astype(str))) == ["delta", "endocrine", "alpha"]
    assert ((obs["cellmentor_level"] == "lineage") == (obs["cellmentor_label"] == "endocrine")).all()
    assert set(obs["cellmentor_best_match"]) == {"alpha", "delta"}


def test_a_study_may_have_only_coarse_labels(reference, islet_query):
    reference.obs["study"] = np.where(np.arange(reference.n_obs) % 2, "fine", "coarse")
    has_fine = (reference.obs["study"] == "fine") & (reference.obs["lineage"] == "endocrine")
    reference.obs["cell_type"] = reference.obs["cell_type"].where(has_fine)
    cms.tl.cellmentor(reference, LEVELS, batch_key="study")
    entry = reference.uns["cellmentor"]
    assert list(entry["classes"]) == ["alpha", "beta", "delta", "exocrine"]
    assert entry["class_sizes"].sum() == reference.n_obs
    assert entry["confusion"].sum() == has_fine.sum() + (reference.obs["lineage"] == "exocrine").sum()
    obs = cms.tl.project(islet_query, reference, copy=True).obs
    truth = obs["cell_type"].astype(str).replace({"acinar": "exocrine", "ductal": "exocrine"})
    assert np.mean(obs["cellmentor_label"].astype(str) == truth) > 0.9
    assert set(obs["cellmentor_level"][obs["cellmentor_label"] == "exocrine"]) == {"lineage"}


def test_a_fine_label_brings_its_coarse_one(reference):
    reference.obs.loc[reference.obs_names[::2], "lineage"] = None
    cms.tl.cellmentor(reference, LEVELS, n_iter=1)
    assert {fine: coarse for coarse, fine in reference.uns["cellmentor"]["lineages"]} == LINEAGES


def test_labels_that_are_not_nested_are_named(reference, refuses):
    with refuses(reference, "'endocrine' is under 'alpha', 'beta', 'delta'.*coarse to fine"):
        cms.tl.cellmentor(reference, LEVELS[::-1])
    reference.obs.loc[reference.obs_names[reference.obs["cell_type"] == "beta"][0], "lineage"] = "exocrine"
    with refuses(reference, "'beta' is under 'endocrine', 'exocrine'"):
        cms.tl.cellmentor(reference, LEVELS)


@pytest.mark.parametrize("keys", [[], ["lineage", "lineage"]])
def test_the_columns_must_differ(reference, refuses, keys):
    with refuses(reference, "different columns"):
        cms.tl.cellmentor(reference, keys)


def test_labels_take_the_references_colours(reference, islet_query):
    reference.uns["cell_type_colors"] = ["#000001", "#000002", "#000003", "#000004", "#000005"]
    reference.uns["lineage_colors"] = ["#000006", "#000007"]
    cms.tl.project(islet_query, cms.tl.cellmentor(reference, LEVELS, n_iter=1, copy=True))
    for column in ("cellmentor_label", "cellmentor_best_match"):
        colors = dict(zip(islet_query.obs[column].cat.categories, islet_query.uns[f"{column}_colors"], strict=True))
        assert (colors["acinar"], colors["delta"]) == ("#000001", "#000004")
        assert colors.get("exocrine", "#000007") == "#000007"
