import anndata as ad
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import cellmentor_sc as cms


def rows_of(values=None, **columns):
    return ad.AnnData(values, obs=pd.DataFrame(columns).rename(str))


@pytest.fixture
def cohort(seed):
    cohort = cms.datasets.simulate_cohort(200, rng=seed)
    cohort.obs["arm"] = ["test", "control"] * 100
    return cohort


def cells_of_patients(rng, n_genes, n_patients=12, n_cells=20):
    """Patients differ from each other as much as their cells do, and the two arms do not differ."""
    patients = np.repeat(np.arange(n_patients), n_cells)
    values = rng.normal(size=(n_patients, n_genes))[patients] + rng.normal(size=(len(patients), n_genes))
    return rows_of(values, who=patients, arm=np.where(patients % 2, "b", "a"))


def test_a_worked_example():
    adata = rows_of(
        arm=list("aaaabbbb"), days=[1, 2, 3, np.nan, 2455, 2455.2, 2400, 2.5], sex=[*"FFFF", *"MMM", "[Not Available]"]
    )
    table = cms.tl.describe_groups(adata, "arm", ["sex", "days"])
    assert list(table.loc["days"].iloc[:5]) == ["2 (1.5 to 2.5)", "2,428 (1,801 to 2,455)", 7, "b", "Mann-Whitney"]
    assert list(table.loc["sex"].iloc[:5]) == ["F: 4 (100%)", "M: 3 (100%)", 7, "", "Fisher's exact"]
    assert list(table.columns[:2]) == ["a (n=4)", "b (n=4)"]
    expected = [[1, 1 / 35, 2 / 35], [10 / 12, 4 / 35, 4 / 35]]
    np.testing.assert_allclose(table[["effect_size", "p_value", "p_adjusted"]], expected)


def test_several_groups_get_the_tests_of_scipy(cohort):
    cohort.obs["third"] = pd.Categorical(np.arange(200) % 3)
    table = cms.tl.describe_groups(cohort, "third", ["AMPLICON1", "arm"])
    ranks = stats.kruskal(*(cohort[start::3, "AMPLICON1"].X.ravel().astype(float) for start in range(3)))
    counts = stats.chi2_contingency(pd.crosstab(cohort.obs["third"], cohort.obs["arm"]))
    np.testing.assert_allclose(table["p_value"], [ranks.pvalue, counts.pvalue])
    np.testing.assert_allclose(table["effect_size"], [ranks.statistic / 199, np.sqrt(counts.statistic / 200)])
    assert cms.tl.describe_groups(cohort, "subtype").loc["AMPLICON1", "highest"] == "amplified"


def test_small_counts_and_ties_get_exact_p_values(seed):
    adata = rows_of(arm=list("aaabbb"), stage=list("xxxyyz"), score=[0, 0, 0, 2, 2, 2])
    table = cms.tl.describe_groups(adata, "arm", ["stage", "score"], rng=seed)
    # Two of the twenty ways to split six patients are as extreme.
    np.testing.assert_allclose(table["p_value"], 0.1, atol=0.02)
    lone = cms.tl.describe_groups(rows_of(arm=list("abbbb"), score=[9, 2, 2, 3, 4]), "arm", "score")
    assert list(lone.loc["score", ["effect_size", "p_value"]]) == [-1, 0.4]


def test_what_cannot_be_tested_does_not_count_in_the_adjustment(cohort):
    cohort.obs = cohort.obs.assign(same=3, empty=np.nan, sex="F", of_one=cohort.obs["age"].iloc[::2])
    table = cms.tl.describe_groups(cohort, "arm", ["age", "same", "empty", "sex", "of_one"])
    assert list(table["test"]) == ["Mann-Whitney", *["none"] * 4]
    assert table.loc["age", "p_adjusted"] == table.loc["age", "p_value"]


def test_without_a_difference_at_most_6_percent_of_p_values_are_small(seed):
    """The exact rate for six against six is 4.1%, so the bound is over four standard errors away."""
    rng = np.random.default_rng(seed)
    table = cms.tl.describe_groups(cells_of_patients(rng, 2000), "arm", patient_key="who")
    assert 0.02 < (table["p_value"] < 0.05).mean() <= 0.06
    as_if_independent = cms.tl.describe_groups(cells_of_patients(rng, 100), "arm")
    assert (as_if_independent["p_value"] < 0.05).mean() > 0.3


def test_cells_are_not_taken_for_samples_without_a_word(seed):
    cells = cells_of_patients(np.random.default_rng(seed), 3)
    expected = cms.tl.describe_groups(cells, "arm", patient_key="who")
    assert list(expected["n"]) == [12] * 3
    for sign in (
        {"X": sparse.csr_matrix(cells.X), "obs": cells.obs},
        {"X": cells.X, "obs": cells.obs.assign(leiden="0")},
    ):
        with pytest.warns(UserWarning, match="look like cells"):
            cms.tl.describe_groups(ad.AnnData(**sign), "arm")
    cells.obs["sample"] = cells.obs["who"]
    with pytest.warns(UserWarning, match="240 rows are taken as 12 patients"):
        pd.testing.assert_frame_equal(cms.tl.describe_groups(cells, "arm"), expected)
    cells.obsm["X_cellmentor"] = np.ones((240, 2))
    with pytest.raises(ValueError, match="aggregate_samples"):
        cms.tl.describe_groups(cells, "arm")


def test_aggregated_samples_are_compared_on_their_shares(islet_projected):
    is_beta = (islet_projected.obs["cell_type"] == "beta").to_numpy()
    islet_projected.obs["sample"] = np.where(is_beta, is_beta.cumsum() % 5, (~is_beta).cumsum() % 10)
    islet_projected.obs["condition"] = np.where(islet_projected.obs["sample"] < 5, "healthy", "ill")
    samples = cms.tl.aggregate_samples(islet_projected, "sample", label_key="cell_type")
    samples.var["kind"] = ["share"] * 5 + ["factor"] * 5 + ["spare"] * (samples.n_vars - 10)
    table = cms.tl.describe_groups(samples, "condition")
    assert list(table.index) == list(samples.var_names[:10])
    beta = table.loc["beta"]
    assert list(beta[["n", "highest", "effect_size", "p_value"]]) == [10, "healthy", -1, pytest.approx(2 / 252)]


@pytest.mark.parametrize(("n_visits", "test"), [(2, stats.wilcoxon), (3, stats.friedmanchisquare)])
def test_patients_in_every_group_are_their_own_controls(seed, n_visits, test):
    rng = np.random.default_rng(seed)
    values = rng.normal(0, 100, (9, 1)) + rng.random((9, n_visits)) + np.arange(n_visits)
    who, visit = np.indices(values.shape).reshape(2, -1)
    adata = rows_of(who=who, visit=visit, level=values.ravel(), sex="F")[1:]
    adata = adata[rng.permutation(adata.n_obs)]
    with pytest.warns(UserWarning, match="1 patient left out.*'0'"):
        level = cms.tl.describe_groups(adata, "visit", ["level", "sex"], patient_key="who").loc["level"]
    assert list(level[["n", "highest", "effect_size"]]) == [8, str(n_visits - 1), pytest.approx(1)]
    assert level["p_value"] == pytest.approx(test(*values[1:].T).pvalue)


def test_the_few_patients_in_two_groups_are_left_out(cohort):
    cohort.obs["who"] = [0, 0, *range(1, 199)]
    with pytest.warns(UserWarning, match="1 patient left out.*more than one group"):
        table = cms.tl.describe_groups(cohort, "arm", "age", patient_key="who")
    pd.testing.assert_frame_equal(table, cms.tl.describe_groups(cohort[2:], "arm", "age"))


@pytest.mark.parametrize("storage", ["sparse", "dask", "backed", "layer"])
def test_every_storage_gives_the_same(cohort, storage, tmp_path):
    cohort.obs["who"], cohort.X[0, 0], cohort.X[:, 5] = np.arange(200) % 50, np.nan, np.nan
    options = {"keys": list(cohort.var_names[:2]), "patient_key": "who"}
    expected = cms.tl.describe_groups(cohort, "arm", **options)
    assert expected["p_value"].notna().all()
    if storage == "backed":
        cohort.write_h5ad(tmp_path / "cohort.h5ad")
        cohort = ad.read_h5ad(tmp_path / "cohort.h5ad", backed="r")
    elif storage == "layer":
        cohort.layers["kept"], cohort.X, options["layer"] = cohort.X, None, "kept"
    else:
        cohort.X = sparse.csc_matrix(cohort.X) if storage == "sparse" else da.from_array(cohort.X, (30, -1))
    pd.testing.assert_frame_equal(cms.tl.describe_groups(cohort, "arm", **options), expected)


def test_raw_counts_get_a_warning(cohort):
    cohort.X = np.rint(20 * np.abs(cohort.X))
    with pytest.warns(UserWarning, match="raw counts"):
        cms.tl.describe_groups(cohort, "arm", "NOISE1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keys": "agee"}, "Did you mean 'age'"),
        ({"keys": []}, "takes 1 to 2,000"),
        ({"keys": [1]}, "list of names"),
        ({"keys": "name"}, "200 categories"),
        ({"groupby": "os_months"}, "holds measurements"),
        ({"keys": "subtype", "patient_key": "who"}, "differs between the rows.*aggregate_samples"),
    ],
)
def test_bad_arguments_are_named(cohort, refuses, options, message):
    cohort.obs = cohort.obs.assign(name=cohort.obs_names, who=np.arange(200) % 10)
    with refuses(cohort, message):
        cms.tl.describe_groups(cohort, **{"groupby": "arm"} | options)


def test_table_one_has_a_row_for_each_level_an_overall_column_and_the_missing():
    adata = rows_of(arm=list("aaaabbbb"), age=range(41, 49), sex=[*"FFFM", *"MMM", "[Not Available]"])
    table = cms.tl.describe_groups(adata, "arm", ["sex", "age"], table_one=True)
    assert list(table.columns) == ["overall (n=8)", "a (n=4)", "b (n=4)", "test", "p_value", "p_adjusted"]
    assert [(*name, *cells) for name, *cells in table.iloc[:, :4].itertuples()] == [
        ("sex", "F", "3 (43%)", "3 (75%)", "0 (0%)", "Fisher's exact"),
        ("sex", "M", "4 (57%)", "1 (25%)", "3 (100%)", ""),
        ("sex", "(missing)", "1", "0", "1", ""),
        (
            "age",
            "median (quartiles)",
            "44.5 (42.8 to 46.2)",
            "42.5 (41.8 to 43.2)",
            "46.5 (45.8 to 47.2)",
            "Mann-Whitney",
        ),
    ]
    by_key = cms.tl.describe_groups(adata, "arm", ["sex", "age"])
    assert list(table["p_adjusted"].dropna()) == list(by_key["p_adjusted"])
    assert list(by_key.loc["sex", ["overall", "missing"]]) == ["F: 3 (43%), M: 4 (57%)", 1]


def test_table_one_counts_no_patient_twice():
    adata = rows_of(who=[0, 0, 1, 1, 2, 2], visit=["a", "b"] * 3, sex=list("FFFFMM"))
    table = cms.tl.describe_groups(adata, "visit", "sex", patient_key="who", table_one=True)
    assert table.filter(like="n=").loc["sex", "F"].to_dict() == {"a (n=3)": "2 (67%)", "b (n=3)": "2 (67%)"}
