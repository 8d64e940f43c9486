import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import cellmentor_sc as cms


def forced(values, n_leaves=2):
    return cms.tl.grow_tree(cms.tl.vis_split(AnnData(values), copy=True), n_leaves=n_leaves, copy=True)


def test_planted_subtypes_are_stable_and_the_borderline_rows_are_near_a_line(grown, seed, unchanged):
    with unchanged(grown):
        result = cms.tl.tree_stability(grown, rng=seed)
    assert list(result.splits.index) == list(cms.tl.tree_nodes(grown).query("not is_leaf").index)
    assert (result.splits["stability"] > 0.9).all()
    assert (result.splits["gap_score"] > 0.1).all()
    assert (result.splits["stability"] > result.splits["null"]).all()
    assert result.rows.median() == 1
    assert grown.obs["vis_split_certainty"][result.rows.idxmin()] < grown.obs["vis_split_certainty"].quantile(0.05)
    pd.testing.assert_frame_equal(cms.tl.tree_stability(grown[::-1], rng=seed).splits, result.splits, atol=0.01)


@pytest.mark.parametrize("shape", [(300, 50), (100, 1000)])
def test_a_forced_split_of_noise_is_not(shape, seed):
    result = cms.tl.tree_stability(forced(np.random.default_rng(seed).normal(size=shape)), rng=seed)
    assert result.splits.loc["root", "stability"] < 0.6
    assert result.rows.mean() < 0.9


def test_one_long_cloud_is_stable_but_no_more_than_its_null(seed):
    values = np.random.default_rng(seed).normal(size=(600, 20)) * np.r_[4, np.ones(19)]
    root = cms.tl.tree_stability(forced(values), rng=seed).splits.loc["root"]
    assert root["stability"] > 0.8
    assert root["stability"] == pytest.approx(root["null"], abs=0.07)


def test_a_gap_is_found_again_when_the_plot_turns(seed):
    corners = np.repeat(8 * np.eye(3, 20), 80, axis=0)
    result = cms.tl.tree_stability(forced(corners + np.random.default_rng(seed).normal(size=corners.shape)), rng=seed)
    assert result.splits.loc["root", "stability"] > 0.9


def test_a_split_without_two_sides_has_no_figure(grown, refused):
    one_leaf = grown[grown.obs["vis_split"] == grown.obs["vis_split"].iloc[0]]
    assert cms.tl.tree_stability(one_leaf).splits["stability"].isna().all()
    refused(cms.tl.tree_stability, grown, n_resamples=5000, match="n_resamples")
    refused(cms.tl.tree_stability, cms.tl.prune_node(grown, "root", copy=True), match="no split")
