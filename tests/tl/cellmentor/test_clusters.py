import anndata
import numpy as np
import pytest

import cellmentor_sc as cms


def test_each_cluster_gets_the_label_of_its_cells(islet_projected):
    islet_projected.obs["leiden"] = islet_projected.obs["cell_type"].cat.codes.astype(str)
    assert cms.tl.label_clusters(islet_projected, "leiden") is None
    assert list(islet_projected.obs["cellmentor_cluster_label"]) == list(islet_projected.obs["cell_type"])


@pytest.mark.parametrize(("n_unknown", "label"), [(10, "beta"), (11, "Unknown")])
def test_a_cluster_is_unknown_if_most_of_its_cells_are(islet_projected, n_unknown, label):
    obs = islet_projected.obs
    cells = obs.index[obs["cell_type"] == "beta"]
    obs.loc[cells, "cellmentor_label"] = ["Unknown"] * n_unknown + ["beta"] * (20 - n_unknown)
    cms.tl.label_clusters(islet_projected, "cell_type")
    assert set(islet_projected.obs.loc[cells, "cellmentor_cluster_label"]) == {label}


def test_a_cell_without_a_cluster_keeps_its_label(islet_projected):
    islet_projected.obs["leiden"] = np.where(np.arange(100) < 50, np.nan, 1)
    cms.tl.label_clusters(islet_projected, "leiden")
    obs = islet_projected.obs
    assert list(obs["cellmentor_cluster_label"][:50]) == list(obs["cellmentor_label"][:50])
    assert obs["cellmentor_cluster_label"][50:].nunique() == 1


def test_key_key_added_and_copy(islet_query, islet_model, unchanged, refuses):
    for key in ("first", "second"):
        cms.tl.project(islet_query, islet_model, key_added=key)
    with refuses(islet_query, "`key=`: 'first', 'second'"):
        cms.tl.label_clusters(islet_query, "batch")
    with unchanged(islet_query):
        assert "second_cluster_label" in cms.tl.label_clusters(islet_query, "batch", key="second", copy=True).obs
    islet_query.uns["mine_colors"] = ["red"]
    cms.tl.label_clusters(islet_query, "batch", key="first", key_added="mine")
    assert "mine" in islet_query.obs
    assert list(islet_query.uns["mine_colors"]) == list(islet_query.uns["first_label_colors"])


def test_a_subset_works_and_spares_its_parent(islet_projected, unchanged):
    subset = islet_projected[islet_projected.obs["cell_type"] == "alpha"]
    with unchanged(islet_projected):
        cms.tl.label_clusters(subset, "cell_type")
    assert set(subset.obs["cellmentor_cluster_label"]) == {"alpha"}


def test_what_is_missing_is_named(islet_query, islet_model, islet_projected, refuses):
    joined = anndata.concat([islet_projected[:50], islet_projected[50:]])
    for adata, groupby, words in (
        (islet_query, "batch", "Run `cms.tl.project`"),
        (islet_model, "batch", "Run `cms.tl.project`"),
        (joined, "batch", "it is gone"),
        (islet_projected, "leiden", "`groupby='leiden'` is not a column"),
    ):
        with refuses(adata, words):
            cms.tl.label_clusters(adata, groupby)


@pytest.mark.filterwarnings("ignore:.*of the cells are Unknown")
@pytest.mark.parametrize("merge", ["first", "same"])
@pytest.mark.parametrize("function", [cms.tl.label_clusters, cms.tl.audit_labels])
def test_cells_joined_from_models_of_other_types_are_refused(islet_reference, islet_query, refuses, merge, function):
    parts = []
    for lacking in ("acinar", "ductal"):
        reference = islet_reference[islet_reference.obs["cell_type"] != lacking]
        cms.tl.cellmentor(reference, "cell_type", n_factors=8)
        parts.append(cms.tl.project(islet_query, reference, copy=True))
    joined = anndata.concat(parts, uns_merge=merge, index_unique="-")
    with refuses(joined, "from more than one model"):
        function(joined, "cell_type")
