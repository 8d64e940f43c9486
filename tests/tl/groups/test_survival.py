import anndata as ad
import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight, survdiff
from statsmodels.stats.multitest import multipletests

import cellmentor_sc as cms

KEYS = {"time_key": "os_months", "event_key": "os_event"}


@pytest.fixture
def cohort():
    cohort = cms.datasets.simulate_cohort(300)
    # Whole years give many ties, and some times of 0.
    cohort.obs["os_months"] = cohort.obs["os_months"] // 12 * 12
    return cohort


@pytest.fixture
def tcga(real_data):
    return ad.read_h5ad(real_data / "cohorts" / "tcga_brca_cbio_zscores.h5ad")


def survdiff_of(obs):
    return survdiff(obs["os_months"], obs["os_event"], obs["subtype"].astype(str))


@pytest.mark.parametrize("name", ["cohort", "tcga"])
def test_the_statistics_are_those_of_statsmodels(name, request):
    adata = request.getfixturevalue(name)
    obs, result = adata.obs, cms.tl.survival(adata, "subtype", **KEYS)
    assert (result.statistic, result.p_value) == pytest.approx(survdiff_of(obs))

    pairs = result.pairwise
    expected = [survdiff_of(obs[obs["subtype"].isin(pair)])[1] for pair in pairs[["group_a", "group_b"]].to_numpy()]
    np.testing.assert_allclose(pairs["p_value"], expected, atol=1e-12)
    np.testing.assert_allclose(pairs["p_adjusted"], multipletests(expected, method="fdr_bh")[1], atol=1e-12)

    ratios = result.hazard_ratios
    design = pd.get_dummies(obs["subtype"], dtype=float)[ratios.index].to_numpy()
    cox = PHReg(obs["os_months"].to_numpy(), design, obs["os_event"].to_numpy(), ties="efron").fit()
    np.testing.assert_allclose(ratios["hazard_ratio"], np.exp(cox.params), rtol=1e-3)
    np.testing.assert_allclose(ratios[["lower", "upper"]], np.exp(cox.conf_int()), rtol=1e-3)
    np.testing.assert_allclose(ratios["p_value"], cox.pvalues, atol=1e-3)

    for group, rows in obs.groupby("subtype", observed=True):
        with np.errstate(divide="ignore", invalid="ignore"):
            median = SurvfuncRight(rows["os_months"], rows["os_event"]).quantile(0.5)
        described = result.groups.loc[group, ["size", "events", "median"]]
        np.testing.assert_allclose(described, [len(rows), rows["os_event"].sum(), median])


def test_pam50_on_tcga(tcga):
    assert repr(cms.tl.survival(tcga, "subtype", **KEYS)).startswith("Log-rank p = 0.024; 132 events in 981 patients")


def test_the_reference_is_the_largest_group_unless_named(cohort):
    default = cms.tl.survival(cohort, "subtype", **KEYS).hazard_ratios
    named = cms.tl.survival(cohort, "subtype", **KEYS, reference="inflamed").hazard_ratios
    assert (set(default["reference"]), set(named["reference"])) == ({"indolent"}, {"inflamed"})
    assert default.loc["inflamed", "hazard_ratio"] * named.loc["indolent", "hazard_ratio"] == pytest.approx(1, abs=1e-3)
    with pytest.raises(ValueError, match=r"reference='basal'.*'indolent'"):
        cms.tl.survival(cohort, "subtype", **KEYS, reference="basal")


def test_rows_without_a_valid_time_or_a_group_are_left_out_and_counted(cohort):
    expected = cms.tl.survival(cohort[4:], "subtype", **KEYS)
    cohort.obs["os_months"] = ["", "[Not Available]", -2, *cohort.obs["os_months"].iloc[3:]]
    cohort.obs.loc["SIM-0004", "subtype"] = np.nan
    with pytest.warns(UserWarning, match="4 rows left out"):
        result = cms.tl.survival(cohort, "subtype", **KEYS)
    assert (result.n_left_out, result.p_value, cohort.n_obs) == (4, expected.p_value, 300)


def test_a_group_with_no_events_has_a_test_but_no_median_or_ratio(cohort):
    cohort.obs.loc[cohort.obs["subtype"] == "indolent", "os_event"] = 0
    result = cms.tl.survival(cohort, "subtype", **KEYS)
    assert result.statistic == pytest.approx(survdiff_of(cohort.obs)[0])
    assert np.isnan(result.groups.loc["indolent", "median"])
    assert result.hazard_ratios["hazard_ratio"].isna().to_dict() == {
        "indolent": True,
        "inflamed": False,
        "amplified": False,
    }


def test_one_group_has_no_test(cohort):
    result = cms.tl.survival(cohort[cohort.obs["subtype"] == "inflamed"], "subtype", **KEYS)
    assert np.isnan(result.p_value)
    assert (len(result.groups), len(result.pairwise), len(result.hazard_ratios)) == (1, 0, 0)
    assert "One group, so no log-rank test" in repr(result)


def test_no_events_give_no_statistics(cohort):
    cohort.obs["os_event"] = False
    result = cms.tl.survival(cohort, "subtype", **KEYS)
    assert result.pairwise["p_adjusted"].isna().all()
    assert result.hazard_ratios["hazard_ratio"].isna().all()
    assert "Too few events for a log-rank test; 0 events" in repr(result)


def test_only_a_trees_own_leaves_are_exploratory(cohort):
    cohort.uns["vis_split"] = {"kind": "vis_split", "format_version": 1, "survival": KEYS}
    cohort.obs["vis_split"] = cohort.obs["subtype"]
    assert "Exploratory" in repr(cms.tl.survival(cohort, "vis_split"))
    assert not cms.tl.survival(cohort, "subtype").exploratory


def test_survival_is_not_known_past_the_last_follow_up(cohort):
    at = cms.tl.survival(cohort, "subtype", **KEYS, max_time=24, times=[24, 25]).survival_at
    assert list(at["survival"].isna()) == list(at["at_risk"] == 0) == [False, True] * 4
    with pytest.raises(ValueError, match="must be numbers"):
        cms.tl.survival(cohort, "subtype", **KEYS, times="5y")
