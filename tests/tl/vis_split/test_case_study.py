"""The paper's breast cancer study, on the real cohorts."""

import anndata as ad
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import cellmentor_sc as cms

HER2_GENES = ["ERBB2", "GRB7", "CDC6"]


@pytest.fixture
def tcga(real_data):
    return cms.tl.vis_split(ad.read_h5ad(real_data / "cohorts" / "tcga_brca_cbio_zscores.h5ad"), copy=True)


@pytest.fixture
def paper(tcga):
    cms.tl.split_node(tcga, "root", ((-5, 4.3), (15, 4.3)), names=("HER2", "rest"))
    cms.tl.split_node(tcga, "rest", ((-4, 4.5), (12, -2.5)), names=("basal", "luminal"))
    cms.tl.split_node(tcga, "luminal", ((1, 0), (1, 1)))
    return tcga


@pytest.fixture
def scanb(real_data):
    return ad.read_h5ad(real_data / "cohorts" / "scanb_400.h5ad")


def ari(adata):
    return adjusted_rand_score(adata.obs["vis_split"], adata.obs["subtype"])


def test_three_lines_find_the_subtypes(paper):
    assert list(cms.tl.node_pca(paper, "root").loadings["PC2"].abs().nlargest(3).index) == HER2_GENES
    assert 0.08 <= (paper.obs["vis_split"] == "HER2").mean() <= 0.13
    assert cms.tl.tree_nodes(paper).loc["root", "important_features"] == HER2_GENES
    assert ari(paper) >= 0.5


def test_grown_trees_match_pam50(tcga, scanb):
    cms.tl.vis_split(scanb, mask_var="pam50")
    for cohort, least in ((tcga, 0.55), (scanb, 0.5)):
        cms.tl.grow_tree(cohort, n_leaves=4)
        assert ari(cohort) >= least
        assert cohort.obs["vis_split"].value_counts(normalize=True).min() >= 0.05


def test_the_papers_tree_carries_over_to_other_mixes_on_another_platform(paper, scanb):
    scanb = scanb[:, scanb.var["pam50"]].copy()
    leaves = cms.tl.apply_tree(scanb, paper, copy=True).obs["vis_split"]
    assert round(adjusted_rand_score(leaves, scanb.obs["subtype"]), 2) >= 0.58
    assert (leaves[scanb.obs["subtype"] == "Her2"] == "HER2").sum() >= 28
    for rows in (scanb.obs["er_status"] == 0, scanb.obs["subtype"] != "Basal"):
        assert np.mean(cms.tl.apply_tree(scanb[rows], paper, copy=True).obs["vis_split"] == leaves[rows]) > 0.9
    with pytest.raises(ValueError, match="calibrate_on="):
        cms.tl.apply_tree(scanb[scanb.obs["subtype"] == "LumA"], paper, copy=True)


def test_a_gastric_tree_carries_over_in_both_directions(real_data):
    acrg, kosin = (ad.read_h5ad(real_data / "cohorts" / f"gastric_{name}.h5ad") for name in ("acrg", "gse26901"))
    for first, second in ((acrg, kosin), (kosin[:, kosin.var_names.isin(acrg.var_names)], acrg)):
        tree = cms.tl.grow_tree(cms.tl.vis_split(first, copy=True), n_leaves=2, copy=True)
        leaves = cms.tl.apply_tree(second, tree, copy=True).obs["vis_split"]
        assert adjusted_rand_score(leaves, second.obs["emp_subtype"]) >= 0.6


def test_the_her2_split_is_stable(paper, seed):
    assert cms.tl.tree_stability(paper, rng=seed).splits.loc["root", "stability"] > 0.9


def test_its_own_patients_keep_their_leaves(tcga, bare):
    cms.tl.grow_tree(tcga, n_leaves=4)
    subtypes = [tcga.obs["subtype"] == name for name in tcga.obs["subtype"].unique()]
    for rows in [slice(None), *subtypes, *tcga.X.max(axis=1).argsort()[::-20]]:
        placed = cms.tl.apply_tree(bare(tcga[rows]), tcga, copy=True)
        assert list(placed.obs["vis_split"]) == list(tcga[rows].obs["vis_split"])
