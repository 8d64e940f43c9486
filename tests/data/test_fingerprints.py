"""Rows from two models or trees are never read as one, and no result outlives the model that it is from."""

import anndata
import numpy as np
import pytest

import cellmentor_sc as cms


@pytest.fixture(scope="module")
def other_model(islets, seed):
    return cms.tl.cellmentor(islets[0], "cell_type", rng=seed + 1, copy=True)


@pytest.mark.parametrize("rows", [slice(None), slice(100, None)])
def test_factors_of_two_models(islet_query, islet_model, other_model, refuses, rows):
    parts = [cms.tl.project(islet_query, model, copy=True) for model in (islet_model, other_model)]
    joined = anndata.concat(parts, uns_merge="first", index_unique="-")[rows].copy()
    for call in (cms.get.usage, cms.get.probabilities, lambda cells: cms.tl.vis_split(cells, use_rep="X_cellmentor")):
        with refuses(joined, "(more than one|another) model.*concat"):
            call(joined)
    cms.tl.project(joined, islet_model)
    assert len(cms.get.usage(joined)) == joined.n_obs


def test_parts_of_one_model_are_joined(islet_query, islet_model):
    parts = [cms.tl.project(islet_query[start::2].copy(), islet_model, copy=True) for start in (0, 1)]
    assert len(cms.get.usage(anndata.concat(parts, uns_merge="first"))) == 100


def test_leaves_of_two_trees(refuses, seed):
    cohort = cms.tl.vis_split(cms.datasets.simulate_cohort(200, rng=seed), copy=True)
    halves = [cms.tl.grow_tree(cohort[start::2].copy(), n_leaves=2, copy=True) for start in (0, 1)]
    joined = anndata.concat(halves, uns_merge="first")
    for call in (cms.get.important_features, lambda rows: cms.tl.compare_groups(rows, "vis_split", "subtype")):
        with refuses(joined, "more than one tree"):
            call(joined)
    del joined.obs["vis_split"]
    cms.tl.apply_tree(joined, halves[0])
    assert joined.obs["vis_split_fingerprint"].nunique() == 1


def test_programs_spare_a_matrix_of_the_users(islet_query, refuses):
    islet_query.obsm["X_programs"] = np.ones((100, 2))
    with refuses(islet_query, "X_programs.*no record"):
        cms.tl.programs(islet_query, "cell_type")


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_placed_layout_goes_with_its_model(islet_projected, islet_model, other_model, is_replaced):
    reference = islet_model.copy()
    reference.obsm["X_umap"] = reference.obsm["X_cellmentor"][:, :2]
    query = cms.tl.project_embedding(islet_projected, reference, copy=True)[::2].copy()
    cms.tl.project(query, islet_model)
    assert "X_umap" in query.obsm
    if is_replaced:
        query.obsm["X_umap"] = np.ones((50, 2))
    cms.tl.project(query, other_model)
    assert [name for name in query.obsm if "umap" in name] == ["X_umap"] * is_replaced
