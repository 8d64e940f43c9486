import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms


@pytest.fixture
def cohort():
    cohort = cms.datasets.simulate_cohort(90)
    cohort.obs["stage"] = pd.Categorical.from_codes(np.arange(90) % 3, ["low", r"$\x$", "_high"], ordered=True)
    return cohort


def test_points_are_patients_and_bars_are_shares_in_the_columns_order(cohort):
    cohort.obs["empty"] = np.nan
    drawn = cms.pl.describe_groups(cohort, "subtype", ["age", "stage", "empty"], show=False)
    drawn["age"].figure.canvas.draw()
    for points, (_, ages) in zip(
        drawn["age"].collections, cohort.obs.groupby("subtype", observed=True)["age"], strict=True
    ):
        assert list(points.get_offsets()[:, 1]) == list(ages)
    shares = pd.crosstab(cohort.obs["stage"], cohort.obs["subtype"], normalize="columns")
    np.testing.assert_allclose([bar.get_height() for bar in drawn["stage"].patches], shares.to_numpy().ravel())
    assert [text.get_text() for text in drawn["stage"].get_legend().get_texts()] == ["_high", r"$\x$", "low"]
    assert drawn["empty"].texts[0].get_text() == "no test"


def test_of_many_keys_the_smallest_p_values_are_drawn_and_adjusted_for_all(cohort):
    best = cms.tl.describe_groups(cohort, "subtype").nsmallest(2, "p_value")
    _, ax = plt.subplots()
    drawn = cms.pl.describe_groups(cohort, "subtype", n_keys=2, ax=ax, show=False)
    assert list(drawn) == list(best.index)
    assert f"adjusted p = {best['p_adjusted'].iloc[0]:.2g}" in ax.texts[0].get_text()


def test_a_line_joins_the_samples_of_each_patient(cohort):
    cohort.obs["who"] = np.arange(90) // 3
    (ax,) = cms.pl.describe_groups(cohort, "stage", "age", patient_key="who", show=False).values()
    joined = [line.get_ydata() for line in ax.lines if len(line.get_ydata()) == 3]
    np.testing.assert_array_equal(joined, cohort.obs["age"].to_numpy().reshape(30, 3))
