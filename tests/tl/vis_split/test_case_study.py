"""The paper's breast cancer study, on the real cohorts."""

import anndata as ad
import pytest
from sklearn.metrics import adjusted_rand_score

import cellmentor_sc as cms

HER2_GENES = ["ERBB2", "GRB7", "CDC6"]


@pytest.fixture
def tcga(real_data):
    return cms.tl.vis_split(ad.read_h5ad(real_data / "cohorts" / "tcga_brca_cbio_zscores.h5ad"), copy=True)


@pytest.fixture
def scanb(real_data):
    return ad.read_h5ad(real_data / "cohorts" / "scanb_400.h5ad")


def ari(adata):
    return adjusted_rand_score(adata.obs["vis_split"], adata.obs["subtype"])


def test_three_lines_find_the_subtypes(tcga):
    assert list(cms.tl.node_pca(tcga, "root").loadings["PC2"].abs().nlargest(3).index) == HER2_GENES
    cms.tl.split_node(tcga, "root", ((-5, 4.3), (15, 4.3)), names=("HER2", "rest"))
    assert 0.08 <= (tcga.obs["vis_split"] == "HER2").mean() <= 0.13
    assert cms.tl.tree_nodes(tcga).loc["root", "important_features"] == HER2_GENES
    cms.tl.split_node(tcga, "rest", ((-4, 4.5), (12, -2.5)), names=("basal", "luminal"))
    cms.tl.split_node(tcga, "luminal", ((1, 0), (1, 1)))
    assert ari(tcga) >= 0.5


def test_grown_trees_match_pam50(tcga, scanb):
    cms.tl.vis_split(scanb, mask_var="pam50")
    for cohort, least in ((tcga, 0.55), (scanb, 0.5)):
        cms.tl.grow_tree(cohort, n_leaves=4)
        assert ari(cohort) >= least
        assert cohort.obs["vis_split"].value_counts(normalize=True).min() >= 0.05


def test_the_tree_carries_over_to_another_platform(tcga, scanb):
    cms.tl.grow_tree(tcga, n_leaves=4)
    with pytest.raises(ValueError, match="another scale"):
        cms.tl.apply_tree(scanb, tcga)
    cms.tl.apply_tree(scanb, tcga, scaling="cohort")
    her2_leaf = tcga.obs["vis_split"][tcga.obs["subtype"] == "Her2"].mode()[0]
    assert ari(scanb) >= 0.5
    assert (scanb.obs["vis_split"][scanb.obs["subtype"] == "Her2"] == her2_leaf).mean() >= 0.5


def test_its_own_patients_keep_their_leaves(tcga, bare):
    cms.tl.grow_tree(tcga, n_leaves=4)
    subtypes = [tcga.obs["subtype"] == name for name in tcga.obs["subtype"].unique()]
    for rows in [slice(None), *subtypes, *tcga.X.max(axis=1).argsort()[::-20]]:
        placed = cms.tl.apply_tree(bare(tcga[rows]), tcga, copy=True)
        assert list(placed.obs["vis_split"]) == list(tcga[rows].obs["vis_split"])
