"""Only what the package wrote is removed or overwritten, and what it was asked is on record."""

import anndata
import numpy as np
import pytest

import cellmentor_sc as cms
from cellmentor_sc._data import slots

COLUMNS = slots.projection_columns("subclass")


def test_a_fit_leaves_columns_that_only_look_like_ours(islet_reference):
    islet_reference.obs[COLUMNS] = "mine"
    islet_reference.obs["subclass_label"] = islet_reference.obs["cell_type"]
    islet_reference.uns["subclass_label_colors"] = ["red"] * 5
    islet_reference.obsm["subclass_probabilities"] = np.ones((150, 2))
    before = islet_reference.obs.copy()
    for _ in range(2):
        cms.tl.cellmentor(islet_reference, "subclass_label", key_added="subclass", n_iter=2)
        assert islet_reference.obs.drop(columns="subclass_fingerprint").equals(before)
    assert list(islet_reference.uns["subclass_label_colors"]) == ["red"] * 5
    assert "subclass_probabilities" in islet_reference.obsm


@pytest.mark.parametrize(
    ("attribute", "name"),
    [("obs", "subclass_label"), ("obs", "subclass_novelty"), ("obsm", "X_subclass"), ("uns", "subclass_projection")],
)
def test_a_projection_overwrites_nothing_of_the_users(islet_query, islet_model, refuses, attribute, name):
    getattr(islet_query, attribute)[name] = np.ones(100)
    with refuses(islet_query, f"{name}.* exists.*`key_added=`"):
        cms.tl.project(islet_query, islet_model, key_added="subclass")
    del getattr(islet_query, attribute)[name]
    cms.tl.project(islet_query, islet_model, key_added="subclass")


@pytest.mark.parametrize("since", ["nothing", "saving", "concat"])
def test_our_own_results_are_replaced(islet_query, islet_model, tmp_path, since):
    cms.tl.project(islet_query, islet_model, key_added="subclass")
    cms.tl.label_clusters(islet_query, "cell_type")
    if since == "saving":
        islet_query.write_h5ad(tmp_path / "query.h5ad")
        islet_query = anndata.read_h5ad(tmp_path / "query.h5ad")
    elif since == "concat":
        islet_query = anndata.concat([islet_query[:50], islet_query[50:]])
    cms.tl.project(islet_query, islet_model, key_added="subclass")
    assert "subclass_cluster_label" not in islet_query.obs
    islet_query.obs["subclass_cluster_label"] = "mine"
    cms.tl.cellmentor(islet_query, "cell_type", key_added="subclass", n_iter=2)
    assert [name for name in COLUMNS if name in islet_query.obs] == ["subclass_cluster_label"]


def test_every_other_writer_spares_the_users_entries_and_repeats_its_own(islet_projected, islet_model, refuses):
    query, reference = islet_projected, islet_model.copy()
    reference.obsm["X_umap"], query.obsm["X_umap"] = reference.obsm["X_cellmentor"][:, :2], np.ones((100, 2))
    query.var["symbol"] = query.var_names
    for call, argument, taken in (
        (cms.tl.label_clusters, "batch", "cell_type"),
        (cms.tl.project_embedding, reference, None),
        (cms.pp.marker_genes, "cell_type", "symbol"),
        (cms.tl.cellmentor, "cell_type", "umap"),
    ):
        with refuses(query, "exists, and this package has no record"):
            call(query, argument, key_added=taken)
        call(query, argument, key_added=call.__name__)
        call(query, argument, key_added=call.__name__)


def test_params_record_what_decides_a_fit(islet_reference, tmp_path):
    mask = np.arange(600) < 300
    islet_reference.var["first"] = mask
    cms.tl.cellmentor(islet_reference, "cell_type", mask_var=mask, include="INS", max_cells=100, rng=7, n_iter=2)
    cms.pp.estimate_rank(islet_reference, mask_var="first", rng=np.random.default_rng(0))
    islet_reference.write_h5ad(tmp_path / "cells.h5ad")
    cms.write_model(islet_reference, tmp_path / "model.h5")
    uns = anndata.read_h5ad(tmp_path / "cells.h5ad").uns
    for params in (uns["cellmentor"]["params"], cms.read_model(tmp_path / "model.h5").content["params"]):
        assert (params["rng"], params["max_cells"], list(params["include"])) == (7, 100, ["INS"])
        np.testing.assert_array_equal(params["mask_var"], mask)
    assert {"mask_var": "first", "rng": "Generator"}.items() <= uns["cellmentor_rank"]["params"].items()


@pytest.mark.parametrize("column", ["risk", "risk_certainty", "risk_outside"])
def test_a_tree_leaves_the_users_columns(column, refuses):
    cohort = cms.datasets.simulate_cohort(30)
    cohort.obs[column] = 1.0
    with refuses(cohort, f"{column}.*no record of writing it"):
        cms.tl.vis_split(cohort, key_added="risk")


def test_a_users_column_may_start_like_a_trees(refuses):
    cohort = cms.datasets.simulate_cohort(30)
    cohort.obs["vis_split_final"] = "mine"
    with refuses(cohort, "vis_split_final.*no record of writing it"):
        cms.tl.vis_split(cohort, key_added="vis_split_final")
