"""The two methods joined."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import cellmentor_sc as cms


@pytest.fixture
def split_on_factors(cells):
    reference = cells[:300].copy()
    cms.tl.cellmentor(reference, "kind", n_factors=4)
    cms.tl.vis_split(reference, use_rep="X_cellmentor")
    cms.tl.grow_tree(reference, n_leaves=3)
    return reference


def test_cells_are_split_on_named_factors_and_projected_cells_follow(split_on_factors, cells):
    names = cms.tl.node_pca(split_on_factors, "root").loadings.index
    assert list(names) == list(split_on_factors.uns["cellmentor"]["factor_names"])
    query = cells[300:].copy()
    cms.tl.project(query, split_on_factors)
    cms.tl.apply_tree(query, split_on_factors)
    assert adjusted_rand_score(query.obs["vis_split"], query.obs["kind"]) > 0.95


def test_factors_of_another_model_are_refused(split_on_factors, cells):
    query = cells[100:].copy()
    cms.tl.cellmentor(query, "kind", n_factors=4)
    with pytest.raises(ValueError, match="key_added="):
        cms.tl.apply_tree(query, split_on_factors)
    cms.tl.project(query, split_on_factors, key_added="first")
    cms.tl.apply_tree(query, split_on_factors, use_rep="X_first")
    assert list(query.obs["vis_split"][:200]) == list(split_on_factors.obs["vis_split"][100:])

    cms.tl.cellmentor(split_on_factors, "vis_split", n_factors=5)
    with pytest.raises(ValueError, match="key_added="):
        cms.tl.undo(split_on_factors)


def test_leaves_serve_as_labels(cells):
    reference, query = cells[:300].copy(), cells[300:].copy()
    cms.tl.vis_split(reference)
    cms.tl.grow_tree(reference)
    cms.tl.cellmentor(reference, "vis_split")
    cms.tl.project(query, reference)
    cms.tl.apply_tree(query, reference)
    assert np.mean(query.obs["cellmentor_best_match"].astype(str) == query.obs["vis_split"].astype(str)) > 0.95


def test_a_querys_own_axes_stay_out_of_a_tree(islet_model, islet_query):
    islet_query.obs["batch"] = "one"
    cms.tl.project(islet_query, islet_model, batch_key="batch")
    cms.tl.vis_split(islet_query, use_rep="X_cellmentor_lda")
    cms.tl.grow_tree(islet_query, n_leaves=6)
    other = islet_query.copy()
    other.obsm["X_cellmentor_lda"][:, -10:] = 50
    cms.tl.apply_tree(other, islet_query)
    assert list(other.obs["vis_split"]) == list(islet_query.obs["vis_split"])
