import warnings

import anndata as ad
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import optimize, sparse

import cellmentor_sc as cms
from cellmentor_sc._deconvolution import regression
from cellmentor_sc._deconvolution.adata import mixtures

KEY = "cellmentor_shares"


@pytest.fixture(scope="module")
def shares_of(islet_model):
    return lambda adata, **options: cms.tl.deconvolve(adata, islet_model, copy=True, **options).obsm[KEY]


def holding(adata, values):
    return AnnData(values.astype(np.float32), adata.obs[[]], adata.var[[]])


def mean_error(shares, truth):
    return (shares - truth).abs().to_numpy().mean()


def test_the_kernel_takes_the_same_steps_as_scipy(seed):
    rng = np.random.default_rng(seed)
    profiles = rng.gamma(0.5, 2, (7, 90))
    samples = rng.poisson(rng.dirichlet(np.full(7, 0.3), 5) @ profiles * 3).astype(float)
    samples[0, :9] = np.nan
    fit = regression.Regression.learn(profiles, samples)
    for found, sample, unit in zip(fit(samples), *regression.relative(samples), strict=True):
        amounts, known = fit.start, ~np.isnan(sample)
        for _ in range(regression.N_STEPS):
            mean = amounts @ fit.profiles
            tails = (sample - mean) ** 2 / regression.DEGREES_OF_FREEDOM
            roots = (mean * unit + fit.dispersions * (mean + fit.background) ** 2 + tails) ** -0.5
            optimum = optimize.nnls((fit.profiles * roots).T[known], (sample * roots)[known])[0]
            amounts = regression.DAMPING * amounts + (1 - regression.DAMPING) * optimum
        np.testing.assert_allclose(found, amounts, atol=1e-4)


def test_shares_follow_the_truth_in_other_donors(deconvolved, truth):
    shares = deconvolved.obsm[KEY]
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert shares.corrwith(truth).min() > 0.9
    assert mean_error(shares, truth) < 0.06


@pytest.fixture(scope="module")
def profile_model(profiles):
    """One row a type, with acinar cells ten times as large as they are."""
    rows = profiles.mul(np.where(profiles.index == "acinar", 10, 1), axis=0) + 0.01
    return cms.tl.cellmentor(AnnData(rows, pd.DataFrame({"type": rows.index}, rows.index)), "type", copy=True)


def test_one_profile_a_type_gives_shares_of_cells_on_another_platform(profile_model, truth, seed):
    platform = np.random.default_rng(seed).lognormal(0, 0.3, profile_model.n_vars)
    samples = AnnData(truth @ profile_model.to_df() * platform)
    assert mean_error(cms.tl.deconvolve(samples, profile_model, copy=True).obsm[KEY], truth) < 0.03


@pytest.mark.parametrize("rows", [[0, 1, 2, 3, 4], [1, 2], [2]])
def test_a_type_that_is_absent_gets_next_to_nothing(profile_model, rows):
    pure = AnnData(profile_model.to_df().iloc[rows] * 100)
    shares = cms.tl.deconvolve(pure, profile_model, copy=True).obsm[KEY]
    assert min(shares.loc[name, name] for name in pure.obs_names) > 0.9


FORMS = {
    "fractions": lambda x: x / x.sum(axis=1, keepdims=True),
    "log1p": np.log1p,
    "log2 with a small pseudocount": lambda x: np.log2(x + 0.01),
    "log2 with a large one": lambda x: np.log2(x + 8),
    "log10": lambda x: np.log10(x + 1),
    "log1p per 10,000": lambda x: np.log1p(1e4 * x / x.sum(axis=1, keepdims=True)),
}


@pytest.mark.parametrize("rows", [slice(None), slice(1)], ids=["cohort", "alone"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_values_gives_the_same(bulk, shares_of, form, rows, seed):
    samples = holding(bulk, bulk.X * np.random.default_rng(seed).uniform(0.5, 1, bulk.shape))[rows].copy()
    base = {"log1p": "log", "log10": "log10"}.get(form)
    changed = holding(samples, FORMS[form](samples.X.astype(float)))
    pd.testing.assert_frame_equal(shares_of(changed, values=base), shares_of(samples), atol=2e-3)


@pytest.mark.parametrize(("values", "log"), [("log", np.log), ("log2", np.log2), ("log10", np.log10)])
def test_the_base_of_shallow_counts_is_found_with_any_pseudocount(bulk, islet_model, seed, values, log):
    spots = holding(bulk, log(np.random.default_rng(seed).poisson(bulk.X / 200) + 0.1))
    assert cms.tl.deconvolve(spots, islet_model, copy=True).uns[KEY]["params"]["values"] == values


def test_missing_and_padded_genes_are_left_out(bulk, shares_of, truth, seed):
    rng = np.random.default_rng(seed)
    kept = rng.random(bulk.n_vars) < 0.7
    for filler in (np.nan, 0):
        filled = holding(bulk, np.where(kept, bulk.X, filler))
        pd.testing.assert_frame_equal(shares_of(filled), shares_of(bulk[:, kept & bulk.X.any(axis=0)]), atol=0.01)
    holes = holding(bulk, np.where(rng.random(bulk.shape) < 0.1, np.nan, bulk.X))
    assert mean_error(shares_of(holes), shares_of(bulk)) < 0.015


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("values", [None, "log2"])
def test_z_scores_are_refused(bulk, islet_model, refuses, axis, values):
    logs = np.log2(bulk.X + 1.0)
    scores = holding(bulk, (logs - logs.mean(axis, keepdims=True)) / (logs.std(axis, keepdims=True) + 1e-9))
    for samples in (scores, scores[[logs.sum(axis=1).argmin()]].copy()):
        with refuses(samples, "z-scores.*how much of a gene"):
            cms.tl.deconvolve(samples, islet_model, values=values)


def test_other_bad_input_is_refused(bulk, islet_model, refuses):
    uncentred = holding(bulk, bulk.X / (bulk.X.std(axis=0) + 1))
    uncentred.var["mean"] = uncentred.var["std"] = 1.0
    cases = {
        "other scaled values": (uncentred, {}),
        "only zeros": (holding(bulk, 0 * bulk.X), {}),
        "infinite": (holding(bulk, np.where(bulk.X > 0, bulk.X, -np.inf)), {}),
        "no log value": (bulk, {"values": "log2"}),
        "It takes 20": (bulk[:, :5].copy(), {}),
        "genes are in its rows": (bulk.T.copy(), {}),
    }
    for match, (samples, options) in cases.items():
        with refuses(samples, match):
            cms.tl.deconvolve(samples, islet_model, **options)
    bulk.obsm["mine"] = np.ones((bulk.n_obs, 2))
    with refuses(bulk, "no record of writing"):
        cms.tl.deconvolve(bulk, islet_model, key_added="mine")


def test_storage_order_and_gene_ids_change_nothing(bulk, islet_model, shares_of, monkeypatch, tmp_path, seed, quietly):
    monkeypatch.setattr(mixtures, "_MOST_ROWS", 7)
    expected, rng = shares_of(bulk), np.random.default_rng(seed)
    shuffled = bulk[rng.permutation(bulk.n_obs), rng.permutation(bulk.n_vars)].copy()
    table = pd.read_csv(cms.datasets.__path__[0] + "/data/genes.csv.gz", dtype=str).dropna(subset="ensembl_id")
    ids = dict(zip(table["symbol"], table["ensembl_id"], strict=True))
    shuffled.var_names = [ids.get(name, name) for name in shuffled.var_names]
    with quietly():
        AnnData(sparse.csc_matrix(shuffled.X), shuffled.obs, shuffled.var).write_h5ad(tmp_path / "bulk.h5ad")
    backed = ad.read_h5ad(tmp_path / "bulk.h5ad", backed="r")
    for samples in (shuffled, backed, AnnData(da.from_array(shuffled.X, (5, 200)), shuffled.obs, shuffled.var)):
        cms.tl.deconvolve(samples, islet_model, n_jobs=2)
        pd.testing.assert_frame_equal(
            samples.obsm[KEY].loc[expected.index], expected, atol=1e-4, check_index_type=False
        )


def test_an_empty_row_has_no_shares_and_moves_no_other(bulk, shares_of):
    expected = shares_of(bulk[1:])
    bulk.X[0] = 0
    with pytest.warns(UserWarning, match="shares are NaN: 1"):
        shares = shares_of(bulk)
    assert shares.iloc[0].isna().all()
    pd.testing.assert_frame_equal(shares[1:], expected, atol=1e-6)


def test_what_the_model_lacks_is_measured_and_named(islet_reference, profiles):
    model = islet_reference[islet_reference.obs["cell_type"] != "acinar"].copy()
    cms.tl.cellmentor(model, "cell_type")
    islets, acinar = profiles.drop("acinar").mean().to_numpy(), profiles.loc["acinar"].to_numpy()
    samples = AnnData(100 * (islets + np.outer([0, 0.1, 1, 3], acinar)), var=model.var[[]])
    with pytest.warns(UserWarning, match="of the RNA fits no type"):
        cms.tl.deconvolve(samples, model)
    unexplained = samples.obs[f"{KEY}_unexplained"]
    assert unexplained.is_monotonic_increasing
    assert unexplained.iloc[0] < 0.05


def test_a_lineage_that_the_model_lacks_is_named():
    cells = cms.datasets.pancreas()[1]
    samples = AnnData(cells.to_df().groupby(np.arange(cells.n_obs) % 3).sum().rename(str))
    with pytest.warns(UserWarning, match="model lacks: .*neuronal or endocrine"):
        cms.tl.deconvolve(samples, "blood")
    assert "epithelial" in samples.uns[KEY]["lacking_lineages"]
    cms.tl.deconvolve(samples, "pancreas")
    assert not len(samples.uns[KEY]["lacking_lineages"])


@pytest.mark.parametrize("storage", ["h5ad", "zarr"])
def test_alike_types_are_summed_and_any_name_is_saved(islet_reference, bulk, truth, tmp_path, storage, quietly):
    labels = islet_reference.obs["cell_type"].astype(str).replace({"alpha": "_index", "delta": "."})
    labels[labels == "beta"] = ["b/1", "b_1"] * 15
    islet_reference.obs["cell_type"] = labels
    cms.tl.deconvolve(bulk, cms.tl.cellmentor(islet_reference, "cell_type", copy=True))
    (alike,) = bulk.uns[KEY]["alike_types"]
    assert sorted(alike.split(" + ")) == ["b_1", "b_1-1"]
    assert bulk.obsm[f"{KEY}_merged"][alike].corr(truth["beta"]) > 0.9
    with quietly():
        getattr(bulk, f"write_{storage}")(tmp_path / "saved")
        saved = getattr(ad, f"read_{storage}")(tmp_path / "saved")
    assert list(saved.obsm[KEY]) == list(bulk.obsm[KEY])
    np.testing.assert_array_equal(saved.obsm[KEY], bulk.obsm[KEY])


def test_the_shares_go_on_into_a_tree_and_a_next_cohort(deconvolved, truth, bulk, islet_model):
    cms.tl.vis_split(deconvolved, use_rep=KEY)
    cms.tl.grow_tree(deconvolved, n_leaves=2)
    assert set(truth) <= set(cms.tl.describe_groups(deconvolved, "vis_split").index)
    cms.tl.deconvolve(bulk, islet_model)
    cms.tl.apply_tree(bulk, deconvolved)
    assert list(bulk.obs["vis_split"]) == list(deconvolved.obs["vis_split"])


@pytest.mark.parametrize("name", ["pbmc_monaco", "pbmc_finotello", "pbmc_sdy420", "blood_newman"])
def test_only_whole_blood_warns_against_a_model_of_pbmcs(real_data, name):
    samples = ad.read_h5ad(real_data / "bulk" / f"bulk_{name}.h5ad")
    with warnings.catch_warnings(record=True, action="always") as caught:
        cms.tl.deconvolve(samples, "blood")
    assert ["granulocyte" in str(warning.message) for warning in caught] == [True] * (name == "blood_newman")
    assert samples.uns[KEY]["params"]["values"] == ("log2" if samples.uns["log2"] else "linear")
    assert samples.obsm[KEY].corrwith(samples.obsm["truth"]).mean() > 0.5


def test_the_base_of_a_real_sample_s_logs_is_found(real_data):
    tpm = ad.read_h5ad(real_data / "bulk" / "bulk_pbmc_finotello.h5ad")[:1]
    for base, logs in {"log": np.log1p(tpm.X), "log2": np.log2(tpm.X + 0.1), "log10": np.log10(tpm.X + 1)}.items():
        assert cms.tl.deconvolve(holding(tpm, logs), "blood", copy=True).uns[KEY]["params"]["values"] == base
