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


@pytest.fixture
def fpkm(real_data):
    return ad.read_h5ad(real_data / "cohorts" / "tcga_brca_log_fpkm.h5ad")


def grown(cohort, **options):
    return cms.tl.grow_tree(cms.tl.vis_split(cohort, copy=True, **options), n_leaves=4, copy=True)


def test_the_log_ratios_of_an_array_are_calibrated_to_z_scores(paper, real_data):
    nki = ad.read_h5ad(real_data / "cohorts" / "nki_150.h5ad")
    with pytest.warns(UserWarning, match="29 of the tree's 50"):
        cms.tl.apply_tree(nki, paper, gene_symbols="symbol")
    assert nki.obs["vis_split"][nki.obs["er"] == 0].isin(["basal", "HER2"]).mean() > 0.65


def test_colon_tumours_get_no_breast_subtype(fpkm, real_data, refused):
    colon, tree = ad.read_h5ad(real_data / "cohorts" / "tcga_colon_log_fpkm.h5ad"), grown(fpkm[::2])
    outside = cms.tl.apply_tree(ad.concat([fpkm[1::2], colon]), tree, copy=True).obs["vis_split_outside"]
    assert outside[colon.obs_names].mean() > 0.85
    assert outside[fpkm.obs_names[1::2]].mean() < 0.03
    refused(cms.tl.apply_tree, colon, tree, match="another tissue")
    for rows, scaling in ((colon[:4], None), (colon, "same_mix")):
        with pytest.warns(UserWarning, match="marked as outside"):
            assert cms.tl.apply_tree(rows, tree, scaling=scaling, copy=True).obs["vis_split_outside"].all()


def test_calibration_invents_no_subtype_and_knows_the_trees_patients(paper, fpkm):
    whole, rows = cms.tl.apply_tree(fpkm, paper, copy=True), fpkm.obs["subtype"].isin(["LumA", "Basal"])
    alone = cms.tl.apply_tree(fpkm[rows], paper, copy=True)
    assert (alone.obs["vis_split"] == "HER2").sum() < 1.3 * (whole.obs["vis_split"][rows] == "HER2").sum()
    once = whole[~whole.obs_names.str[:12].duplicated()]
    assert cms.tl.survival(once, "vis_split", time_key="os_months", event_key="os_event").exploratory


@pytest.mark.filterwarnings("ignore:Unlike any of the first cohort")
def test_a_lone_patient_in_fpkm_gets_the_leaf_of_its_logs(fpkm):
    tree = grown(fpkm)
    for row in range(30):
        patient = cms.tl.apply_tree(ad.AnnData(2 ** fpkm.X[[row]] - 1, var=fpkm.var[[]]), tree, copy=True)
        assert patient.obs["vis_split"].iloc[0] == tree.obs["vis_split"].iloc[row]


def test_a_study_of_basal_patients_stays_basal(fpkm):
    is_basal = np.array(fpkm.obs["subtype"] == "Basal")
    fpkm.obs["study"] = is_basal & (np.arange(fpkm.n_obs) % 2 == 0)
    assert grown(fpkm, batch_key="study").obs["vis_split"][is_basal].value_counts(normalize=True).max() > 0.9
