import anndata as ad
import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight, survdiff

import cellmentor_sc as cms


@pytest.fixture
def obs(seed):
    """Stage and age raise the hazard, and group b has more of the late stages. Times tie; no entry ties with one."""
    rng, n = np.random.default_rng(seed), 300
    group = np.arange(n) % 3
    stage, age = rng.binomial(2, np.where(group == 1, 0.7, 0.4)), rng.normal(60, 10, n)
    entry = rng.integers(0, 10, n) + 0.5
    death = np.ceil(entry + rng.exponential(60 / np.exp(0.5 * stage + 0.03 * (age - 60))))
    last_visit = rng.integers(20, 100, n)
    columns = {
        "group": np.array(["a", "b", "c"])[group],
        "stage": pd.Categorical.from_codes(stage, ["local", "regional", "distant"], ordered=True),
        "age": age,
        "site": rng.choice(["x", "y"], n),
        "treated": rng.random(n) < 0.7,
        "entry": entry,
        "time": np.minimum(death, last_visit).astype(float),
        "event": death <= last_visit,
    }
    return pd.DataFrame(columns, index=np.arange(n).astype(str))


def survival(obs, **options):
    return cms.tl.survival(ad.AnnData(obs=obs), "group", time_key="time", event_key="event", **options)


def all_ratios(result):
    return pd.concat([result.hazard_ratios, result.covariates])[["hazard_ratio", "lower", "upper", "p_value"]]


def design_of(obs):
    return pd.get_dummies(obs[["group", "stage"]], drop_first=True, dtype=float).assign(age=obs["age"])


@pytest.mark.parametrize("entry_key", [None, "entry"])
@pytest.mark.parametrize("strata", [None, ["site", "treated"]])
def test_adjusted_statistics_are_those_of_statsmodels(obs, strata, entry_key):
    result = survival(obs, covariates=["stage", "age"], strata=strata, entry_key=entry_key)
    times, events = obs["time"].to_numpy(), obs["event"].to_numpy(dtype=int)
    design = {
        "strata": strata and obs.groupby(strata).ngroup().to_numpy(),
        "entry": entry_key and obs[entry_key].to_numpy(),
    }
    cox = PHReg(times, design_of(obs).to_numpy(), events, ties="efron", **design).fit()
    expected = np.column_stack([np.exp(cox.params), np.exp(cox.conf_int()), cox.pvalues])
    np.testing.assert_allclose(all_ratios(result), expected, rtol=1e-3)
    assert result.cox_p_value == pytest.approx(cox.wald_test(np.eye(5)[:2], scalar=True).pvalue, rel=1e-3)
    if strata and entry_key:
        # statsmodels' log-rank test fails on both at once. Strata that are moved apart in time have the same risk sets.
        shifts = 1000 * design.pop("strata")
        times, design["entry"] = times + shifts, design["entry"] + shifts
    expected = survdiff(times, events, obs["group"].to_numpy(), **design)
    assert (result.statistic, result.p_value) == pytest.approx(expected)
    assert list(result.covariates["level"]) == ["regional", "distant", ""]


def test_medians_allow_for_delayed_entry(obs):
    obs["entry"] = np.where(np.arange(len(obs)) < 60, 0, obs["time"] // 2 + 0.25)
    medians = survival(obs, entry_key="entry").groups["median"]
    for name, rows in obs.groupby("group"):
        with np.errstate(all="ignore"):
            curve = SurvfuncRight(rows["time"], rows["event"], entry=rows["entry"])
        assert medians[name] == curve.surv_times[curve.surv_prob <= 0.5 + 1e-9][0]


def test_the_death_of_a_lone_early_patient_does_not_take_a_curve_to_zero(obs):
    obs["entry"] += 0.25
    obs.loc["0", ["entry", "time", "event"]] = 0.1, 0.2, True
    with pytest.warns(UserWarning, match="'a' omit 1 patient"):
        result = survival(obs, entry_key="entry")
    assert result.groups.loc["a", "median"] == survival(obs.iloc[1:], entry_key="entry").groups.loc["a", "median"] > 1


def test_entry_at_zero_is_no_delay_and_entry_at_the_end_is_left_out(obs):
    obs["entry"], obs.loc["0", "time"] = 0.0, 0
    assert survival(obs, entry_key="entry").p_value == survival(obs).p_value
    obs.loc[["1", "2"], "entry"] = obs.loc["1", "time"], np.nan
    with pytest.warns(UserWarning, match="2 rows left out.*entry"):
        assert survival(obs, entry_key="entry").p_value == survival(obs.drop(["1", "2"])).p_value


def test_max_time_censors_later_events(obs):
    cut = obs.assign(time=obs["time"].clip(upper=24), event=obs["event"] & (obs["time"] <= 24))
    result, expected = survival(obs, max_time=24), survival(cut)
    pd.testing.assert_frame_equal(result.groups, expected.groups)
    pd.testing.assert_frame_equal(result.hazard_ratios, expected.hazard_ratios)
    assert "cut at 24" in repr(result)


def test_crossing_hazards_are_reported(obs, seed):
    obs["time"] = np.random.default_rng(seed).weibull(np.where(obs["group"] == "b", 4, 0.7))
    assert "not proportional for 'group'" in repr(survival(obs.assign(event=True)))


def test_patients_with_a_missing_covariate_leave_the_cox_model_alone(obs):
    expected = survival(obs.iloc[3:], covariates=["stage", "age"], reference="a")
    obs["age"] = ["[Not Available]", "", *obs["age"].iloc[2:].astype(str)]
    obs.loc["2", "stage"] = np.nan
    with pytest.warns(UserWarning, match="3 patients left out of the Cox model.*'stage', 'age'"):
        result = survival(obs, covariates=["stage", "age"], reference="a")
    np.testing.assert_allclose(all_ratios(result), all_ratios(expected), rtol=1e-3)
    assert result.p_value == survival(obs).p_value


def test_reference_levels(obs):
    def references(**options):
        result = survival(obs, covariates=["stage", "site", "treated"], **options)
        return [result.hazard_ratios["reference"].iloc[0], *result.covariates["reference"].unique()]

    obs["site"] = np.where(np.arange(len(obs)) < 100, "x", "y")
    assert references() == ["a", "local", "y", "False"]
    assert references(reference={"group": "c", "stage": "distant", "treated": True}) == ["c", "distant", "y", "True"]


def test_a_level_without_events_has_no_ratio_and_spoils_no_other(obs):
    obs.loc[obs["stage"] == "local", "event"] = False
    result = survival(obs, covariates=["stage", "age"], reference="a")
    expected = survival(obs[obs["stage"] != "local"], covariates=["stage", "age"], reference="a")
    np.testing.assert_allclose(all_ratios(result).dropna(), all_ratios(expected), rtol=1e-3)
    assert "No hazard ratio for 'stage local'" in repr(result)


def test_constant_covariates_and_units_change_nothing(obs):
    expected = survival(obs, covariates="age").hazard_ratios
    obs = obs.assign(sex="F", year=2020, age=obs["age"] * 1e-7)
    pd.testing.assert_frame_equal(survival(obs, covariates=["sex", "year", "age"]).hazard_ratios, expected, rtol=1e-3)


def test_groups_that_share_no_stratum_are_not_compared(obs):
    result = survival(obs.assign(site=obs["group"]), strata="site", covariates="age")
    assert np.isnan([result.p_value, result.cox_p_value, *result.hazard_ratios["hazard_ratio"]]).all()


def test_few_events_are_pointed_out(obs):
    assert "for 5 hazard ratios" in repr(survival(obs.iloc[:48], covariates=["age", "site", "treated"]))
    assert "unreliable" not in repr(survival(obs, covariates="age"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": ["age", "born"]}, "'born'.*follows exactly from 'age'"),
        ({"covariates": ["age", "is_b"]}, "'is_b'.*follows exactly from 'group'"),
        ({"covariates": ["age", "foresight"]}, "'foresight'.*separation"),
        ({"covariates": "empty"}, "No patient has all"),
        ({"covariates": "name"}, "300 categories"),
        ({"covariates": ["ward", "age"], "max_time": 3}, "about ten events"),
        ({"covariates": "time"}, "both `covariates` and `time_key`"),
        ({"covariates": "site", "strata": "site"}, "both `covariates` and `strata`"),
        ({"covariates": "age", "reference": {"age": "60"}}, "Only these have levels"),
        ({"strata": "group"}, "both `groupby`"),
        ({"strata": "age"}, "is a measurement"),
        ({"entry_key": "age"}, "same start"),
        ({"max_time": 0}, "above 0"),
        ({"max_time": "5y"}, "above 0"),
    ],
)
def test_a_model_that_cannot_be_fitted_is_refused_with_the_cause(obs, options, message):
    obs = obs.assign(born=2000 - obs["age"], is_b=obs["group"] == "b", empty=np.nan, name=obs.index)
    obs["ward"] = pd.Categorical(np.arange(len(obs)) // 6)
    obs["foresight"] = np.where(obs["event"], 3, 1 + np.arange(len(obs)) % 2)
    with pytest.raises(ValueError, match=message):
        survival(obs, **options)


def test_an_end_beyond_every_time_changes_nothing():
    cohort, keys = cms.datasets.simulate_cohort(100), {"time_key": "os_months", "event_key": "os_event"}
    far, none = (cms.tl.survival(cohort, "subtype", max_time=end, **keys) for end in (1e10, None))
    assert far.statistic == none.statistic
