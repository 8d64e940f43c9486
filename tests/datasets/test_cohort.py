import numpy as np
import pytest
from sklearn.neighbors import NearestCentroid

import cellmentor_sc as cms


def test_the_cohort_is_seeded_and_marked_as_simulated():
    cohort = cms.datasets.simulate_cohort()
    assert cohort.shape == (600, 60)
    assert "not real" in cohort.uns["source"]
    np.testing.assert_array_equal(cohort.X, cms.datasets.simulate_cohort().X)


def test_another_seed_has_other_patients_of_the_same_subtypes():
    first, second = (cms.datasets.simulate_cohort(rng=seed) for seed in (0, 1))
    assert (first.X != second.X).all()
    assert NearestCentroid().fit(first.X, first.obs["subtype"]).score(second.X, second.obs["subtype"]) > 0.95


def test_the_hazards_are_those_stated():
    totals = cms.datasets.simulate_cohort(20_000).obs.groupby("subtype", observed=True)[["os_event", "os_months"]].sum()
    rates = totals["os_event"] / totals["os_months"]
    np.testing.assert_allclose(rates / rates["indolent"], [1, 2, 3.5, 6], rtol=0.08)


def test_a_cohort_needs_patients():
    with pytest.raises(ValueError, match="n_patients=0"):
        cms.datasets.simulate_cohort(0)
