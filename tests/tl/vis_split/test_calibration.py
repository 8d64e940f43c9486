"""A tree in a cohort that was measured in another way, or has another mix of subtypes."""

import anndata as ad
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import cellmentor_sc as cms

OUTSIDE = "vis_split_outside"
OFFSETS = np.random.default_rng(0).normal(6, 2, 60)
GAINS = np.random.default_rng(1).uniform(0.6, 1.6, 60)
PLATFORMS = {
    "offsets and gains": lambda x: GAINS * x + OFFSETS,
    "shrunk": lambda x: x / 50,
    "z-scores": lambda x: (x - x.mean(axis=0)) / x.std(axis=0),
    "skewed": lambda x: 40 * 3 ** (GAINS * x),
}


def like(adata, values):
    return ad.AnnData(np.array(values, dtype="float32"), adata.obs[["subtype"]].copy(), adata.var[[]].copy())


def leaves(new, tree, **options):
    return cms.tl.apply_tree(new, tree, copy=True, **options).obs["vis_split"].astype(str)


@pytest.fixture(scope="module")
def tree():
    adata = cms.tl.vis_split(cms.datasets.simulate_cohort(400), copy=True)
    return cms.tl.grow_tree(adata, n_leaves=4, copy=True)


@pytest.fixture
def second(tree, seed):
    """Other patients, with the leaves that they get on the tree's own platform."""
    return cms.tl.apply_tree(cms.datasets.simulate_cohort(500, rng=seed + 1), tree, copy=True)


@pytest.mark.parametrize(
    ("platform", "left_out"),
    list(zip(PLATFORMS, [["indolent", "cycling"], [], ["cycling", "amplified"], ["inflamed"]], strict=True)),
)
def test_another_platform_keeps_its_leaves_in_any_mix(tree, second, platform, left_out, caplog):
    second = second[~second.obs["subtype"].isin(left_out)]
    new = cms.tl.apply_tree(like(second, PLATFORMS[platform](second.X)), tree, copy=True)
    record = new.uns["vis_split_application"]
    assert np.mean(new.obs["vis_split"].astype(str) == second.obs["vis_split"].astype(str)) > 0.9
    assert new.obs["vis_split_outside"].mean() < 0.05
    assert record["scaling"] == "cohort"
    for column, adata in (("here", new), ("first_cohort", tree)):
        np.testing.assert_allclose(record["shares"][column], adata.obs["vis_split"].value_counts(True, sort=False))
    assert "calibrated" in caplog.text
    assert "first cohort's shares" in caplog.text


def test_one_subtype_is_refused_until_another_cohort_calibrates_it(tree, second, refused):
    whole = like(second, PLATFORMS["offsets and gains"](second.X))
    for rows in (second.obs["subtype"] == "cycling", slice(3, 4)):
        part = whole[rows].copy()
        refused(cms.tl.apply_tree, part, tree, match="another scale.*calibrate_on=")
        refused(cms.tl.apply_tree, part, tree, scaling="cohort", match="calibrate_on=")
        assert list(leaves(part, tree, calibrate_on=whole)) == list(leaves(whole, tree)[rows])
    refused(cms.tl.apply_tree, like(second, second.X), tree, calibrate_on=whole, match="processed as they were")


@pytest.mark.parametrize("is_calibrated", [False, True])
def test_another_tissue_is_outside_by_the_shift_that_its_rows_share(tree, second, is_calibrated):
    platform = PLATFORMS["offsets and gains"] if is_calibrated else np.asarray
    options = {"calibrate_on": like(second, platform(second.X))} if is_calibrated else {}
    usual = second[second.obs["subtype"] == "cycling"][: 40 if is_calibrated else 8]
    assert cms.tl.apply_tree(like(usual, platform(usual.X)), tree, copy=True, **options).obs[OUTSIDE].mean() < 0.3
    other = like(usual, platform(usual.X + (0.42 if is_calibrated else 0.5) * (-1) ** np.arange(60)))
    with pytest.warns(UserWarning, match="marked as outside"):
        assert cms.tl.apply_tree(other, tree, copy=True, **options).obs[OUTSIDE].all()


def test_a_slight_shift_is_left_alone(tree, second):
    new = like(second, second.X + 0.25 * (-1) ** np.arange(60))
    assert cms.tl.apply_tree(new, tree, copy=True).uns["vis_split_application"]["scaling"] == "stored"


def test_centred_values_with_other_spreads_are_calibrated(second):
    """As the log ratios of a two-colour array are, for a tree of z-scores."""
    scores = PLATFORMS["z-scores"](second.X)
    first = cms.tl.grow_tree(cms.tl.vis_split(like(second, scores)[:350], copy=True), n_leaves=4, copy=True)
    new, expected = like(second, 0.6 * scores * GAINS**2 + 0.05)[350:], leaves(like(second, scores)[350:], first)
    cms.tl.apply_tree(new, first)
    assert new.uns["vis_split_application"]["scaling"] == "cohort"
    assert np.mean(new.obs["vis_split"] == expected) > 0.93


def test_a_clinical_column_gives_the_mix(tree, second, refused):
    first, new = tree.copy(), like(second, PLATFORMS["offsets and gains"](second.X))
    for adata in (first, new):
        adata.obs["receptor"] = np.where(adata.obs["subtype"].isin(["indolent", "cycling"]), "positive", "negative")
        adata.obs["ward"] = np.arange(adata.n_obs) % 2
    part = new[new.obs["receptor"] == "positive"].copy()
    expected = second.obs["vis_split"][part.obs_names]
    assert np.mean(leaves(part, first, calibrate_on="receptor") == expected) > 0.93
    refused(cms.tl.apply_tree, part, first, calibrate_on="ward", match="says little about expression")
    refused(cms.tl.apply_tree, part, tree, calibrate_on="receptor", match="first cohort too")
    part.obs["receptor"] = "+"
    refused(cms.tl.apply_tree, part, first, calibrate_on="receptor", match="Code it alike")


def test_a_trees_own_patients_are_known_by_its_file_or_by_their_names(tree, second, tmp_path):
    def is_own(new, source):
        return cms.tl.apply_tree(new, source, copy=True).uns["vis_split_application"]["is_first_cohort"]

    cms.write_model(tree, tmp_path / "tree.h5")
    file, again = cms.read_model(tmp_path / "tree.h5"), like(tree, tree.X)
    again.obs_names = "renamed " + again.obs_names
    assert is_own(again, file)
    assert is_own(again[:320], file)
    assert is_own(like(tree, PLATFORMS["offsets and gains"](tree.X))[:100], tree)
    # The second cohort's patients are numbered as the first one's are.
    assert not any(is_own(like(second, second.X)[:n], source) for n in (20, 400) for source in (file, tree))


def test_the_stated_scalings_are_obeyed_and_mark_what_does_not_fit(tree, second):
    second = second[second.obs["subtype"] == "indolent"]
    new = like(second, PLATFORMS["offsets and gains"](second.X))
    with pytest.warns(UserWarning, match="marked as outside"):
        assert leaves(new, tree, scaling="same_mix").value_counts(normalize=True).max() < 0.8
    cms.tl.apply_tree(new, tree, scaling="stored")
    assert new.obs["vis_split_outside"].all()


def test_genes_under_the_wrong_names_are_not_calibrated(tree, second, refused, seed):
    shuffled = np.random.default_rng(seed).permuted(second.X, axis=0)
    refused(cms.tl.apply_tree, like(second, shuffled + 9), tree, match="do not vary together")


def test_each_batch_is_calibrated_by_itself(tree, second):
    second.obs["study"] = np.where(np.arange(500) % 2, "same", "other")
    expected = second.obs["vis_split"].astype(str)
    second.X[::2] = PLATFORMS["offsets and gains"](second.X[::2])
    second.X[1::2, ::4] = np.nan
    cms.tl.apply_tree(second, tree, batch_key="study")
    assert np.mean(second.obs["vis_split"] == expected) > 0.93
    assert (cms.get.important_features(second)["cohens_d"].dropna() > 0).all()


def test_a_few_rows_on_another_scale_are_marked_and_the_others_left_alone(tree, second, seed):
    new = like(second, second.X)
    new.X[:100] += np.random.default_rng(seed).normal(0, 3, 60).astype("float32")
    cms.tl.apply_tree(new, tree)
    assert new.obs["vis_split_outside"][:100].all()
    assert (new.obs["vis_split_certainty"][:100] == 0).all()
    assert new.obs["vis_split_outside"][100:].mean() < 0.02
    assert list(new.obs["vis_split"][100:]) == list(second.obs["vis_split"][100:])


def test_a_tree_of_z_scores_takes_its_own_as_they_are_but_not_those_of_another_mix(second):
    first = like(second, PLATFORMS["z-scores"](second.X))
    cms.tl.vis_split(first)
    cms.tl.grow_tree(first, n_leaves=4)
    assert cms.tl.apply_tree(like(first, first.X), first, copy=True).uns["vis_split_application"]["scaling"] == "stored"
    part = first[first.obs["subtype"].isin(["inflamed", "amplified"])]
    assert np.mean(leaves(like(part, PLATFORMS["z-scores"](part.X)), first) == part.obs["vis_split"]) > 0.9


LOGS = [lambda x: np.log2(x + 1), lambda x: np.log2(x + 0.1), lambda x: np.log10(x + 1), lambda x: x]


@pytest.mark.parametrize(("ours", "theirs"), [(0, 3), (1, 3), (2, 3), (3, 0), (0, 2)])
@pytest.mark.filterwarnings("ignore:Unlike any of the first cohort")
def test_linear_values_and_logs_in_another_base_get_the_same_leaves(second, ours, theirs):
    linear = 2 ** (second.X + OFFSETS - 2)
    first = cms.tl.vis_split(like(second, LOGS[ours](linear)), copy=True)
    cms.tl.grow_tree(first, n_leaves=4)
    lone = [[row] for row in range(5)] if (ours, theirs) in {(0, 3), (2, 3)} else []
    for rows in (slice(None), np.array(second.obs["subtype"] == "cycling"), *lone):
        assert list(leaves(like(second, LOGS[theirs](linear))[rows], first)) == list(first[rows].obs["vis_split"])


def test_a_tree_of_tpm_takes_fpkm_and_a_panel_of_tpm(second, seed):
    fpkm = 2 ** (second.X + OFFSETS) * np.random.default_rng(seed).uniform(0.3, 3, (500, 1))
    tpm = like(second, fpkm / fpkm.sum(axis=1, keepdims=True) * 1e6)
    panel = np.quantile(OFFSETS, 0.7) > OFFSETS
    first = cms.tl.vis_split(tpm, mask_var=panel, copy=True)
    cms.tl.grow_tree(first, n_leaves=4)
    for new in (like(second, fpkm), tpm[:, panel]):
        assert list(leaves(new, first)) == list(first.obs["vis_split"])


@pytest.fixture
def library(second, seed):
    """Estimated counts of 1,500 genes at depths that differ tenfold, and the same without their depth."""
    rng = np.random.default_rng(seed)
    rates = 2 ** np.hstack([second.X + OFFSETS, rng.normal(3, 4, 1440).clip(max=15) + rng.normal(0, 0.3, (500, 1440))])
    counts = rng.poisson(rates * rng.uniform(1, 10, (500, 1))) * rng.uniform(0.9, 1.1, rates.shape)
    var = {"var_names": [*second.var_names, *(f"g{number}" for number in range(1440))]}
    return ad.AnnData(counts, second.obs[["subtype"]], var)


def test_estimated_counts_lose_their_depth_as_logs_too(library, tree, second):
    logs, panel = like(library, np.log2(library.X + 1)), np.arange(1500) < 60
    for adata in (library, logs):
        placed = cms.tl.apply_tree(adata, tree, copy=True)
        assert np.mean(placed.obs["vis_split"] == second.obs["vis_split"]) > 0.95
        assert (cms.get.important_features(placed)["cohens_d"] > 0).all()
        assert list(leaves(adata[:2], tree, calibrate_on=adata)) == list(placed.obs["vis_split"][:2])
        cms.tl.vis_split(adata, mask_var=panel)
    np.testing.assert_allclose(*(cms.tl.node_pca(adata, "root").scores[:, :3] for adata in (library, logs)), atol=0.01)


def test_plain_arrays_are_never_matched_by_position(tree, refused):
    first = cms.tl.grow_tree(cms.tl.vis_split(ad.AnnData(tree.X), copy=True), copy=True)
    for values in (tree.X, tree.X[:, 1:], tree.X[:, np.arange(60) * 7 % 60]):
        refused(cms.tl.apply_tree, ad.AnnData(values), first, match="row numbers")


def test_genes_that_were_padded_with_zeros_count_as_missing(second, caplog):
    first = cms.tl.vis_split(like(second, second.X + 8), copy=True)
    cms.tl.grow_tree(first, n_leaves=4)
    is_kept = np.arange(60) % 3 > 0
    padded = cms.tl.apply_tree(like(first, first.X * is_kept), first, copy=True)
    assert list(padded.uns["vis_split_application"]["missing_features"]) == list(first.var_names[~is_kept])
    assert list(padded.obs["vis_split"]) == list(leaves(like(first, first.X)[:, is_kept], first))
    assert "were not measured count as missing: 20" in caplog.text


def test_cells_lose_their_padded_genes_and_keep_those_that_they_do_not_express(cells, bare):
    counts = cells.X.toarray()
    counts[np.array(cells.obs["kind"] != "z"), 40:60] = 0
    cells.X = counts
    cms.tl.vis_split(cells)
    cms.tl.grow_tree(cells, n_leaves=3)
    for rows in (np.array(cells.obs["kind"] == "x"), slice(3)):
        assert cms.tl.apply_tree(bare(cells[rows]), cells, copy=True).uns["vis_split_application"]["coverage"] == 1

    padded = bare(cells)
    padded.X[:, ::3] = 0
    cms.tl.apply_tree(padded, cells)
    assert set(cells.var_names[:60:3]) < set(padded.uns["vis_split_application"]["missing_features"])
    assert adjusted_rand_score(padded.obs["vis_split"], cells.obs["kind"]) > 0.95


@pytest.mark.parametrize("offset", [0, 0.2, 3])
def test_a_batch_of_one_subtype_keeps_it_or_is_refused(second, offset, refused, seed):
    cohort, is_inflamed = like(second, second.X), np.array(second.obs["subtype"] == "inflamed")
    cohort.obs["study"] = is_second = is_inflamed & (np.arange(500) % 2 == 0)
    cohort.X[is_second] += offset * np.random.default_rng(seed).normal(size=60).astype("float32")
    if offset > 1:
        refused(cms.tl.vis_split, cohort, batch_key="study", match="another mix of subtypes.*another scale")
        return
    cms.tl.vis_split(cohort, batch_key="study")
    cms.tl.grow_tree(cohort, n_leaves=4)
    assert adjusted_rand_score(cohort.obs["vis_split"], cohort.obs["subtype"]) > 0.85
    assert cohort.obs["vis_split"][is_inflamed].value_counts(normalize=True).max() > 0.95


def test_a_batch_of_one_cell_type_keeps_it(cells):
    cells.obs["donor"] = (cells.obs["kind"] == "y") & (np.arange(400) % 2 == 0)
    cms.tl.vis_split(cells, batch_key="donor")
    cms.tl.grow_tree(cells, n_leaves=3)
    assert adjusted_rand_score(cells.obs["vis_split"], cells.obs["kind"]) > 0.95
