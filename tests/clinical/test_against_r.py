"""Every statistic against R's survival package, whose values and version are in the text files of `r/`."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms

FROZEN = Path(__file__).parent / "r"
KEYS = {"time_key": "time", "event_key": "event"}
DESIGNS = {
    "plain": {},
    "strata": {"strata": "site"},
    "entry": {"entry_key": "entry"},
    "strata+entry": {"strata": "site", "entry_key": "entry"},
}


@pytest.fixture
def obs():
    return pd.read_csv(FROZEN / "cohort.csv").rename(str)


def assert_as_in_r(obs, path, design):
    covariates = [name for name in ("stage", "age") if name in obs]
    reference = {name: min(obs[name]) for name in ("group", "stage") if name in obs}
    options = {"covariates": covariates, "reference": reference, "times": [12, 24], **DESIGNS[design]}
    result = cms.tl.survival(ad.AnnData(obs=obs), "group", **KEYS, **options)
    found = {
        "ratios": pd.concat([result.hazard_ratios, result.covariates])[["hazard_ratio", "lower", "upper", "p_value"]],
        "by_term": result.proportional_hazards["statistic"],
        "by_variable": result.proportional_hazards_by_variable[["statistic", "df", "p_value"]],
        "added_value": result.added_value,
        "log_rank": result.statistic,
        "medians": result.groups[["median", "median_lower", "median_upper"]],
        "survival_at": result.survival_at[["survival", "lower", "upper"]],
        "median_follow_up": result.median_follow_up,
    }
    lines = (line.replace("NA", "nan").split() for line in path.read_text().splitlines())
    expected = {name: list(map(float, values)) for first, name, *values in lines if first == design}
    for name, values in found.items():
        np.testing.assert_allclose(np.ravel(values), expected[name], rtol=1e-5, atol=1e-8, err_msg=name)


@pytest.mark.parametrize("design", DESIGNS)
def test_a_simulated_cohort_with_ties(obs, design):
    assert_as_in_r(obs, FROZEN / "cohort.txt", design)


def test_times_and_entries_that_differ_by_rounding_are_tied(obs):
    noise = obs["age"] / 7
    obs["time"], obs["entry"] = (obs["time"] / 10 + noise - noise) * 10, (obs["entry"] / 10 - noise + noise) * 10
    assert (obs["time"] % 1 != 0).mean() > 0.3
    assert_as_in_r(obs, FROZEN / "cohort.txt", "strata+entry")
    capped = cms.tl.survival(ad.AnnData(obs=obs), "group", **KEYS, max_time=12)
    assert capped.groups["events"].sum() == obs["event"][obs["time"].round() <= 12].sum()


def test_tcga(real_data):
    obs = ad.read_h5ad(real_data / "cohorts" / "tcga_brca_cbio_zscores.h5ad").obs
    columns = {"group": obs["subtype"].astype(str), "time": obs["os_months"], "event": obs["os_event"]}
    assert_as_in_r(obs[["age"]].assign(**columns), FROZEN / "tcga.txt", "plain")
