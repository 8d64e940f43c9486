"""Rows that no test may count: those outside a tree, those with the code of a missing value, and repeated patients."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms

KEYS = {"time_key": "os_months", "event_key": "os_event"}
CALLS = {
    "survival": lambda cohort, key: cms.tl.survival(cohort, key, **KEYS).groups,
    "covariate": lambda cohort, key: cms.tl.survival(cohort, "arm", covariates=key, **KEYS).hazard_ratios,
    "strata": lambda cohort, key: cms.tl.survival(cohort, "arm", strata=key, **KEYS).pairwise,
    "describe": lambda cohort, key: cms.tl.describe_groups(cohort, key, "age"),
    "key": lambda cohort, key: cms.tl.describe_groups(cohort, "arm", key)[["n", "p_value"]],
    "compare": lambda cohort, key: cms.tl.compare_groups(cohort, "arm", key).table,
}


@pytest.fixture
def cohort():
    cohort = cms.datasets.simulate_cohort(100)
    cohort.obs = cohort.obs.assign(arm=["a", "b"] * 50, vis_split=cohort.obs["subtype"])
    cohort.obs["vis_split_outside"] = np.arange(100) < 10
    return cohort


@pytest.mark.filterwarnings("ignore:10 (rows|patients) left out")
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_rows_outside_a_tree_are_in_no_test_of_its_leaves(cohort, call):
    pd.testing.assert_frame_equal(call(cohort, "vis_split"), call(cohort[10:], "vis_split"))


def test_rows_outside_are_counted_in_results_and_plots(cohort, caplog):
    note = "10 rows left out as outside the tree"
    result = cms.tl.survival(cohort, "vis_split", **KEYS)
    assert (result.n_outside, result.n_left_out) == (10, 10)
    assert note in caplog.text
    assert note in repr(result)
    for plot in (cms.pl.survival, cms.pl.hazard_ratios):
        assert any(note in text.get_text() for text in plot(cohort, "vis_split", show=False, **KEYS).texts)
    assert note in cms.pl.compare_groups(cohort, "arm", "vis_split", show=False).get_title("left")
    assert note in cms.pl.describe_groups(cohort, "vis_split", "age", show=False)["age"].figure.get_suptitle()
    with pytest.raises(ValueError, match="marks every row"):
        cms.tl.survival(cohort[:10], "vis_split", **KEYS)


def test_only_a_trees_own_mark_leaves_rows_out_and_it_outlasts_concat(cohort):
    unmarked = ad.AnnData(obs=cohort.obs.drop(columns="vis_split_outside")[50:])
    joined = ad.concat([ad.AnnData(obs=cohort.obs[:50]), unmarked], join="outer")
    assert cms.tl.survival(joined, "vis_split", **KEYS).n_outside == 10
    cohort.obs["arm_outside"] = True
    assert cms.tl.survival(cohort, "arm", **KEYS).n_left_out == 0


@pytest.mark.filterwarnings("ignore:10 (rows|patients)")
@pytest.mark.parametrize("dtype", [int, "category"])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_the_code_of_a_missing_category_is_missing(cohort, call, dtype):
    cohort.obs["code"] = cohort.obs["subtype"].mask(np.arange(100) < 10).cat.codes.astype(dtype)
    with pytest.warns(UserWarning, match="-1 in 10 rows|left out"):
        found = call(cohort, "code")
    pd.testing.assert_frame_equal(found, call(cohort[10:], "code"))


@pytest.mark.parametrize("values", [[-1, 1], [-1.0, 0.0, 1.0, 1.0], [-2, -1, 0, 1]])
def test_minus_one_can_be_a_value(cohort, values):
    cohort.obs["copies"] = np.resize(values, 100)
    assert cms.tl.survival(cohort, "copies", **KEYS).groups["size"].sum() == 100


@pytest.mark.parametrize("dtype", [int, "Int64", "category"])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_lost_copy_of_a_gene_is_not_missing(cohort, call, dtype):
    copies = pd.Series(np.resize([-1, 0, 0, 1, 2], 100), cohort.obs_names)
    cohort.obs = cohort.obs.assign(copies=copies.astype(dtype))
    found = call(cohort, "copies")
    cohort.obs["copies"] = (copies + 1).astype(dtype)
    np.testing.assert_allclose(found.select_dtypes("number"), call(cohort, "copies").select_dtypes("number"))


def test_the_codes_of_two_categories_are_no_signed_scale(cohort):
    cohort.obs["code"] = pd.Categorical(cohort.obs["arm"].mask(np.arange(100) < 10)).codes
    with pytest.warns(UserWarning, match="10 rows"):
        assert list(cms.tl.survival(cohort, "code", **KEYS).groups.index) == ["0", "1"]


def test_a_status_of_minus_one_is_not_censored(cohort):
    cohort.obs["os_event"] = cohort.obs["os_event"].mask(np.arange(100) < 3, -1)
    with pytest.warns(UserWarning, match="3 rows"):
        assert cms.tl.survival(cohort, "arm", event_value=1, **KEYS).n_left_out == 3


@pytest.mark.parametrize("name", ["CNSR", "os_censored", "cens", "OSCENS", "isAlive", "isalive", "tumour_free"])
def test_a_flag_that_may_mark_censoring_needs_its_event_named(cohort, name):
    cohort.obs[name], keys = 1 - cohort.obs["os_event"], {"time_key": "os_months", "event_key": name}
    with pytest.raises(ValueError, match="event_value=0"):
        cms.tl.survival(cohort, "arm", **keys)
    n_events = cohort.obs["os_event"].sum()
    assert cms.tl.survival(cohort, "arm", event_value=0, **keys).groups["events"].sum() == n_events
    cohort.obs[name] = np.where(cohort.obs["os_event"], "1:DECEASED", "0:LIVING")
    assert cms.tl.survival(cohort, "arm", **keys).groups["events"].sum() == n_events


@pytest.mark.parametrize("name", ["uncensored", "not_censored", "relapse_free_event"])
def test_a_flag_that_is_named_for_the_event_is_read_as_it(cohort, name):
    cohort.obs[name] = cohort.obs["os_event"]
    cohort.obs["months"] = cohort.obs["os_months"]
    found = cms.tl.survival(cohort, "arm", time_key="months", event_key=name)
    assert found.groups["events"].sum() == cohort.obs["os_event"].sum()


@pytest.mark.parametrize("column", [None, "PATIENT_ID"])
@pytest.mark.parametrize("spelling", ["{0}_TCGA-AB-{1}-01", "brca_{0}:MB-{1}", "{0}-P_{1}", "P-{1}-{0}"])
def test_patients_in_two_studies_count_once(cohort, spelling, column):
    obs = cohort.obs.iloc[[*range(100), *range(40)]]
    names = [spelling.format("one" if row < 100 else "two", name[-4:]) for row, name in enumerate(obs.index)]
    pooled = ad.AnnData(
        obs=obs.assign(**{column: names}).reset_index(drop=True).rename(str) if column else obs.set_axis(names)
    )
    for call in (CALLS["survival"], CALLS["describe"]):
        with pytest.warns(UserWarning, match="140 rows are taken as 100 patients"):
            pd.testing.assert_frame_equal(call(pooled, "subtype"), call(cohort, "subtype"))


@pytest.mark.parametrize("spelling", ["site{site}_{number}", "{number}_{site}"])
def test_patients_whom_each_site_numbered_are_not_merged(cohort, spelling):
    cohort.obs_names = [spelling.format(site=row // 50, number=row % 50) for row in range(100)]
    assert CALLS["survival"](cohort, "arm")["size"].sum() == CALLS["describe"](cohort, "arm")["n"].sum() == 100
