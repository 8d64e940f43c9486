"""Accuracy across studies. `benchmarks/real_pairs.py` has many more pairs."""

import warnings
from functools import cache

import anndata as ad
import igraph
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score, f1_score
from sklearn.neighbors import kneighbors_graph

import cellmentor_sc as cms


@pytest.fixture(scope="module")
def study(real_data):
    return cache(lambda name: ad.read_h5ad(real_data / "cells" / f"{name}.h5ad"))


@pytest.fixture(scope="module")
def model(study):
    options = {
        "default": {},
        "paper": {"flavor": "paper", "n_factors": 40, "alpha": 1, "beta": 1, "gamma": 0.1, "delta": 1},
    }
    return cache(
        lambda name, flavor="default": cms.tl.cellmentor(study(name), "cell_type", **options[flavor], copy=True)
    )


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


def test_adapting_corrects_a_stimulated_query(study, model):
    query = ad.concat([study("pbmc_kang_ctrl"), study("pbmc_kang_stim")])
    plain, corrected = (
        cms.tl.project(query, model("pbmc_3k"), adapt=adapt, batch_key="batch", copy=True) for adapt in (False, True)
    )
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


@pytest.mark.parametrize(
    ("reference", "foreign", "in_both"),
    [
        ("pbmc_3k", "pancreas_baron", ["t_cell", "macrophage"]),
        ("pbmc_3k", "rnamix_celseq2", []),
        ("pbmc_kang_ctrl", "pancreas_segerstolpe", []),
        # These two files have few genes in common.
        ("dc_villani_batch1", "pancreas_segerstolpe", []),
        ("pancreas_segerstolpe", "pbmc_3k", []),
        ("pancreas_baron", "pbmc_3k", ["t_cell", "macrophage"]),
    ],
)
def test_another_tissue_gets_a_warning_and_few_names(study, model, reference, foreign, in_both):
    with pytest.warns(UserWarning, match="tissue"):
        obs = cms.tl.project(study(foreign), model(reference), copy=True).obs
    is_shared = obs["cellmentor_label"].isin(in_both) | obs["cell_type"].isin(in_both)
    assert np.mean((obs["cellmentor_label"] != "Unknown") & ~is_shared) <= 0.01
    assert (obs["cellmentor_reason"].dropna() == "novel").mean() > 0.9


def test_a_reference_of_one_lineage_names_its_own_alone(study):
    kang = study("pbmc_kang_ctrl")
    model = cms.tl.cellmentor(kang[kang.obs["cell_type"].str.contains("T")], "cell_type", n_iter=2, copy=True)
    with warnings.catch_warnings(action="ignore"):
        obs = pd.concat(cms.tl.project(study(name), model, copy=True).obs for name in ("pbmc_3k", "pancreas_baron"))
    named = (obs["cellmentor_label"] != "Unknown").groupby(obs["cell_type"].astype(str)).mean()
    assert named[["B", "CD14 Mono", "beta", "acinar"]].max() < 0.05
    assert named[["CD4 Naive T", "CD4 Memory T"]].min() > 0.7


def test_shallow_monocytes_are_known_and_deep_stem_cells_are_not(study, model):
    obs = cms.tl.project(study("pbmc_zheng_sorted"), model("pbmc_kang_ctrl"), copy=True).obs
    unknown = (obs["cellmentor_label"] == "Unknown").groupby(obs["cell_type"], observed=True).mean()
    assert unknown["CD14 Mono"] < 0.25 < 0.7 < unknown["CD34+"]


def test_further_studies_keep_a_reference_good(study, seed):
    reference = ad.concat([study(name) for name in ("pbmc_kang_ctrl", "pbmc_zheng_sorted", "pbmc_3k")])
    cms.tl.cellmentor(reference, "cell_type", batch_key="batch", n_iter=1, rng=seed)
    obs = cms.tl.project(study("pbmc_kang_stim"), reference, copy=True).obs
    assert np.mean(obs["cellmentor_label"].astype(str) == obs["cell_type"].astype(str)) > 0.84


@pytest.mark.parametrize("cell_type", ["CD8 T", "CD4 Memory T", "DC"])
def test_adapting_leaves_a_sorted_sample_alone(study, model, cell_type):
    cells = study("pbmc_kang_stim")
    cells = cells[cells.obs["cell_type"] == cell_type]
    with warnings.catch_warnings(action="ignore"):
        runs = [cms.tl.project(cells, model("pbmc_kang_ctrl"), adapt=adapt, copy=True) for adapt in (False, True)]
    plain, corrected = ((run.obs["cellmentor_label"] == cell_type).mean() for run in runs)
    assert corrected > plain - 0.02


def test_interferon_does_not_move_monocytes_between_types(study):
    cells = ad.concat([study("pbmc_kang_ctrl"), study("pbmc_kang_stim")], index_unique="-")
    cms.tl.project(cells, "blood", batch_key="batch", labels_only=True)
    found, given = (
        pd.crosstab(cells.obs[key], cells.obs["batch"], normalize="columns").diff(axis=1).iloc[:, 1]
        for key in ("cellmentor_label", "cell_type")
    )
    for name in ("CD14 Mono", "CD16 Mono"):
        assert found[name] == pytest.approx(given[name], abs=0.03)


def test_the_seed_hardly_changes_labels(study, model, seed):
    other = cms.tl.cellmentor(study("pbmc_kang_ctrl"), "cell_type", n_iter=1, rng=seed + 1, copy=True)
    first, second = (
        cms.tl.project(study("pbmc_kang_stim"), one, copy=True) for one in (model("pbmc_kang_ctrl"), other)
    )
    assert np.mean(first.obs["cellmentor_label"] != second.obs["cellmentor_label"]) < 0.02


def test_confidence_is_calibrated_where_the_softmax_saturates(study, model):
    obs = cms.tl.project(study("rnamix_celseq2"), model("rnamix_sortseq"), copy=True).obs
    is_right = obs["cellmentor_best_match"].astype(str) == obs["cell_type"].astype(str)
    assert abs(obs["cellmentor_confidence"].mean() - is_right.mean()) < 0.1


def test_the_rank_is_estimated_on_genes_that_few_types_have(study):
    baron = study("pancreas_baron")
    cells = baron[:1500, baron.var_names.isin(study("pancreas_panc8small").var_names)].copy()
    cms.pp.estimate_rank(cells)
    assert np.isfinite(cells.uns["cellmentor_rank"]["eigenvalues"]).all()
    assert cells.uns["cellmentor_rank"]["rank"] > 5
