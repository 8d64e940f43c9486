import numpy as np
import pytest
from anndata import AnnData
from sklearn.metrics import adjusted_rand_score

import cellmentor_sc as cms


def test_a_suggestion_is_a_line_for_split_node(cohort):
    suggestion = cms.tl.suggest_split(cohort, "root")
    cms.tl.split_node(cohort, "root", suggestion.line, components=suggestion.components)
    assert suggestion.is_gap
    assert tuple(cohort.obs["vis_split"].value_counts(sort=False)) == suggestion.sizes


@pytest.mark.parametrize("n_leaves", [None, 4])
def test_planted_subtypes_come_back(cohort, n_leaves):
    cms.tl.grow_tree(cohort, n_leaves=n_leaves)
    assert adjusted_rand_score(cohort.obs["vis_split"], cohort.obs["subtype"]) > 0.95


@pytest.mark.parametrize("shape", [(12, 50), (30, 50), (60, 50), (200, 500), (2000, 30)])
@pytest.mark.parametrize("counts", [False, True])
def test_noise_is_left_unsplit(shape, counts):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        adata = AnnData((rng.poisson(1.0, shape) if counts else rng.normal(size=shape)).astype("float32"))
        cms.tl.vis_split(adata)
        cms.tl.grow_tree(adata)
        assert set(adata.obs["vis_split"]) == {"root"}


def test_growing_keeps_the_splits_that_are_there(cohort):
    cms.tl.split_node(cohort, "root", ((0, 0), (0, 1)), names=("left", "right"))
    cms.tl.grow_tree(cohort, n_leaves=5, min_size=20)
    nodes = cms.tl.tree_nodes(cohort)
    assert list(nodes.index[nodes.depth == 1]) == ["left", "right"]
    assert nodes.is_leaf.sum() == 5
    assert nodes["size"].min() >= 20


def test_what_cannot_be_reached_is_refused(grown, refused):
    refused(cms.tl.grow_tree, grown, n_leaves=3, match="prune_node")
    refused(cms.tl.grow_tree, grown, n_leaves=40, match="and not 40")
    refused(cms.tl.suggest_split, grown, "root", min_size=200, match="No line leaves 200")
