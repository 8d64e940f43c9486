import numpy as np
import pytest
from anndata import AnnData
from sklearn.metrics import adjusted_rand_score

import cellmentor_sc as cms
from cellmentor_sc._tree.rows import Rows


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


def test_a_batch_is_named_and_batch_key_removes_it(seed):
    adata = cms.datasets.simulate_cohort(400, rng=seed)
    adata.obs["site"] = np.where(np.arange(400) % 2, "north", "south")
    adata.X += np.outer(np.arange(400) % 2, np.random.default_rng(seed).normal(0, 4, 60)).astype("float32")
    cms.tl.vis_split(adata)
    with pytest.warns(UserWarning, match="batch_key='site'"):
        cms.tl.grow_tree(adata, n_leaves=2)

    cms.tl.vis_split(adata, batch_key="site")
    cms.tl.grow_tree(adata, n_leaves=4)
    assert adjusted_rand_score(adata.obs["vis_split"], adata.obs["subtype"]) > 0.85
    again = AnnData(adata.X.copy(), adata.obs[["site"]].copy(), adata.var)
    for rows in (slice(None), slice(1, 2)):
        placed = cms.tl.apply_tree(again[rows], adata, copy=True)
        assert list(placed.obs["vis_split"]) == list(adata.obs["vis_split"][rows])
    exec(cms.tl.tree_code(adata), {"adata": again})
    assert list(again.obs["vis_split"]) == list(adata.obs["vis_split"])
    assert cms.tl.tree_nodes(cms.tl.undo(adata[::3], copy=True)).is_leaf.sum() == 3


def test_subtypes_among_many_genes_need_n_top_genes_and_the_message_says_so(caplog, refused, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(150, 6)) @ rng.normal(0, 0.35, (6, 1500)) + rng.normal(8, 0.3, (150, 1500))
    values[:60, :8] += 4.5
    adata = cms.tl.vis_split(AnnData(values), copy=True)
    cms.tl.grow_tree(adata, min_size=50)
    assert "n_top_genes=" in caplog.text

    cms.tl.vis_split(adata, n_top_genes=20)
    cms.tl.grow_tree(adata, min_size=50)
    assert set(adata.var_names[:8]) < set(adata.uns["vis_split"]["features"])
    assert adjusted_rand_score(adata.obs["vis_split"], np.arange(150) < 60) == 1
    refused(cms.tl.vis_split, AnnData(values / values.std(axis=0)), n_top_genes=20, match="same variance")


def test_growing_projects_each_row_once_a_level(monkeypatch, seed):
    adata = cms.tl.vis_split(cms.datasets.simulate_cohort(600, rng=seed), copy=True)
    projected, project = [], Rows.project
    monkeypatch.setattr(Rows, "project", lambda rows, *given: projected.append(len(given[0])) or project(rows, *given))
    cms.tl.grow_tree(adata, n_leaves=40, min_size=5)
    # Once for the scores of each node, and once for the margins of each split.
    assert sum(projected) <= 2 * cms.tl.tree_nodes(adata)["size"].sum()
