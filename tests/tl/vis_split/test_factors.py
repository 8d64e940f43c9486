"""The two methods joined."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from sklearn.metrics import adjusted_rand_score

import cellmentor_sc as cms
from cellmentor_sc._data.entries import fingerprint_column


@pytest.fixture
def split_on_factors(cells):
    reference = cells[:300].copy()
    cms.tl.cellmentor(reference, "kind", n_factors=4)
    cms.tl.vis_split(reference, use_rep="X_cellmentor")
    cms.tl.grow_tree(reference, n_leaves=3)
    return reference


def test_cells_are_split_on_named_factors_and_projected_cells_follow(split_on_factors, cells):
    names = cms.tl.node_pca(split_on_factors, "root").loadings.index
    assert list(names) == [name for name in split_on_factors.uns["cellmentor"]["factor_names"] if "spare" not in name]
    query = cells[300:].copy()
    cms.tl.project(query, split_on_factors)
    cms.tl.apply_tree(query, split_on_factors)
    assert adjusted_rand_score(query.obs["vis_split"], query.obs["kind"]) > 0.95


def test_a_tree_with_the_spare_factors_is_applied_and_made_again(split_on_factors, cells):
    cms.tl.vis_split(split_on_factors, use_rep="X_cellmentor", keep_spare=True)
    cms.tl.grow_tree(split_on_factors, n_leaves=3)
    assert len(split_on_factors.uns["vis_split"]["features"]) == 4
    assert "keep_spare=True" in cms.tl.tree_code(split_on_factors)
    cms.tl.project(cells, split_on_factors)
    cms.tl.apply_tree(cells, split_on_factors)
    assert adjusted_rand_score(cells.obs["vis_split"], cells.obs["kind"]) > 0.95


def test_shares_of_cells_are_split_by_the_common_types(seed, refused):
    rng, is_inflamed = np.random.default_rng(seed), np.arange(200) < 30

    def with_shares(model_id):
        weights = np.column_stack([np.where(is_inflamed, 120, 20), np.full(200, 200), np.full((200, 40), 0.02)])
        shares = pd.DataFrame(np.array([*map(rng.dirichlet, weights)])).add_prefix("type ").rename(index=str)
        obs = pd.DataFrame(fingerprint_column("cellmentor_shares", "shares", model_id, 200), shares.index)
        return AnnData(obs=obs, obsm={"cellmentor_shares": shares})

    first, second = with_shares("one"), with_shares("one")
    cms.tl.vis_split(first, use_rep="cellmentor_shares")
    assert set(cms.tl.node_pca(first, "root").loadings["PC1"].abs().nlargest(2).index) == {"type 0", "type 1"}
    cms.tl.grow_tree(first, n_leaves=2)
    cms.tl.apply_tree(second, first)
    assert adjusted_rand_score(second.obs["vis_split"], is_inflamed) > 0.9
    assert second.obs["vis_split_outside"].mean() < 0.05
    refused(cms.tl.apply_tree, with_shares("another"), first, match="Deconvolve these rows with that model")


def test_shares_from_another_platform_are_placed_by_a_stated_mix(seed):
    rng, is_inflamed = np.random.default_rng(seed), np.arange(200) < 60
    shares = np.array([rng.dirichlet([high, 200, 80, 60, 50, 40]) for high in np.where(is_inflamed, 200, 40)])
    first = cms.tl.vis_split(AnnData(obsm={"shares": shares}, shape=(200, 0)), use_rep="shares", copy=True)
    cms.tl.grow_tree(first, n_leaves=2)
    # This platform mistakes cells of the first type for the fourth, so that the two now vary together.
    seen = np.column_stack([shares[:, :3], shares[:, [0]] * rng.uniform(0.2, 0.3, (200, 1)), shares[:, 4:]])
    second = cms.tl.apply_tree(AnnData(obsm={"shares": seen}, shape=(200, 0)), first, scaling="same_mix", copy=True)
    assert second.obs["vis_split_outside"].mean() < 0.5
    assert adjusted_rand_score(second.obs["vis_split"], is_inflamed) > 0.9


def test_columns_of_obsm_are_not_taken_for_others(cohort, refused):
    cohort.obsm["scores"], cohort.obsm["plain"] = cohort.to_df().iloc[:, :10], cohort.X[:, :10]
    for use_rep, other in (("scores", cohort.to_df().iloc[:, 1:11]), ("plain", cohort.X[:, :20])):
        cms.tl.vis_split(cohort, use_rep=use_rep)
        new = AnnData(obs=cohort.obs[[]], obsm={use_rep: other})
        refused(cms.tl.apply_tree, new, cohort, match="not the 10 that the tree was made on")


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
