"""Accuracy across studies. `benchmarks/real_pairs.py` has many more pairs."""

import warnings
from functools import cache

import anndata as ad
import igraph
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, f1_score
from sklearn.neighbors import kneighbors_graph

import cellmentor_sc as cms


@pytest.fixture(scope="module")
def study(real_data):
    return cache(lambda name: ad.read_h5ad(real_data / "cells" / f"{name}.h5ad"))


@pytest.fixture(scope="module")
def model(study):
    return cache(lambda name, flavor="default": cms.tl.cellmentor(study(name), "cell_type", flavor=flavor, copy=True))


def macro_f1(query):
    obs = query.obs[query.obs["cell_type"].isin(query.uns["cellmentor_projection"]["classes"])]
    truth, found = obs["cell_type"].astype(str), obs["cellmentor_best_match"].astype(str)
    return f1_score(truth, found, labels=truth.unique(), average="macro")


def best_ari(query):
    """Cluster without scanpy's graph, whose UMAP code takes a minute to compile."""
    neighbours = kneighbors_graph(query.obsm.get("X_cellmentor_lda", query.obsm["X_cellmentor"]), 15)
    graph = igraph.Graph(query.n_obs, np.transpose(neighbours.nonzero())).simplify()
    partitions = (graph.community_leiden("modularity", resolution=resolution) for resolution in (0.1, 0.2, 0.3, 0.5))
    return max(adjusted_rand_score(query.obs["cell_type"], partition.membership) for partition in partitions)


@pytest.mark.parametrize("flavor", ["default", "paper"])
def test_droplet_pancreas_labels_smart_seq(study, model, flavor):
    query = cms.tl.project(study("pancreas_segerstolpe"), model("pancreas_baron", flavor), copy=True)
    assert best_ari(query) >= 0.97
    assert macro_f1(query) >= 0.98


def test_batch_key_corrects_a_stimulated_query(study, model):
    query = ad.concat([study("pbmc_kang_ctrl"), study("pbmc_kang_stim")])
    plain, corrected = (cms.tl.project(query, model("pbmc_3k"), batch_key=key, copy=True) for key in (None, "batch"))
    assert macro_f1(corrected) > max(0.83, macro_f1(plain) + 0.05)


def test_a_type_from_one_study_is_found_in_the_other(study):
    cells = ad.concat([study("pbmc_kang_ctrl")[:1500], study("pbmc_kang_stim")[:1500]], label="study")
    is_hidden = cells.obs["cell_type"] == np.where(cells.obs["study"] == "0", "CD14 Mono", "CD16 Mono")
    model = cms.tl.cellmentor(cells[~is_hidden], "cell_type", batch_key="study", copy=True)
    with warnings.catch_warnings(action="ignore"):
        obs = cms.tl.project(cells[is_hidden], model, copy=True).obs
    is_right = obs["cellmentor_best_match"].astype(str) == obs["cell_type"].astype(str)
    assert is_right.groupby(obs["study"], observed=True).mean().mean() > 0.75


@pytest.mark.parametrize("batch_key", [None, "batch"])
def test_a_type_that_the_reference_lacks_is_unknown(study, model, batch_key):
    obs = cms.tl.project(study("dc_villani_batch2"), model("dc_villani_batch1"), batch_key=batch_key, copy=True).obs
    is_unknown, is_new = obs["cellmentor_label"] == "Unknown", obs["cell_type"] == "CD1C"
    assert is_unknown[is_new].mean() >= 0.5
    assert is_unknown[~is_new].mean() <= 0.06


@pytest.mark.parametrize("batch_key", [None, "batch"])
@pytest.mark.parametrize(
    ("reference", "foreign", "in_both"),
    [
        ("pbmc_3k", "pancreas_baron", []),
        ("pbmc_3k", "rnamix_celseq2", []),
        ("pbmc_kang_ctrl", "pancreas_segerstolpe", []),
        ("dc_villani_batch1", "pancreas_segerstolpe", []),
        ("pancreas_segerstolpe", "pbmc_3k", []),
        ("pancreas_baron", "pbmc_3k", ["t_cell", "macrophage"]),
    ],
)
def test_another_tissue_gets_a_warning_and_no_names(study, model, reference, foreign, in_both, batch_key):
    with pytest.warns(UserWarning, match="tissue"):
        query = cms.tl.project(study(foreign), model(reference), batch_key=batch_key, copy=True)
    assert np.mean(~query.obs["cellmentor_label"].isin(["Unknown", *in_both])) <= 0.01
