import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import survdiff

from cellmentor_sc._survival.curves import kaplan_meier
from cellmentor_sc._survival.statistics import hazard_ratios, log_rank


def arrays(*rows):
    times, events, codes = np.array(rows).T
    return times.astype(float), events == 1, np.unique(codes, return_inverse=True)[1]


def test_a_group_that_leaves_before_any_event_adds_no_degree_of_freedom():
    rows = [(2, 1, 0), (3, 1, 0), (5, 0, 0), (4, 1, 1), (6, 1, 1), (7, 0, 1)]
    assert log_rank(*arrays(*rows, (1, 0, 2))) == pytest.approx(survdiff(*arrays(*rows)))


def test_a_group_whose_events_all_come_after_the_reference_has_gone_has_no_ratio():
    rows = [(1, 1, 0), (3, 1, 0), (2, 1, 1), (4, 1, 1), (8, 1, 2), (9, 1, 2)]
    assert list(hazard_ratios(*arrays(*rows), reference=0)["hazard_ratio"].isna()) == [False, True]


def test_the_median_of_an_even_number_of_deaths_is_the_middle_one():
    for n in range(2, 40, 2):
        assert kaplan_meier(np.arange(1.0, n + 1), np.ones(n, dtype=bool)).median()[0] == n / 2


@settings(max_examples=100)
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 1), st.integers(0, 3)), min_size=1, max_size=14))
def test_any_tiny_cohort_gives_sound_numbers_or_none(rows):
    times, events, codes = arrays(*rows)
    p_value = log_rank(times, events, codes)[1]
    assert np.isnan(p_value) or 0 < p_value <= 1
    ratios = hazard_ratios(times, events, codes, reference=0).dropna(how="all")
    assert ((ratios["lower"] > 1e-4) & (ratios["lower"] < ratios["upper"]) & (ratios["upper"] < 1e4)).all()
    curve = kaplan_meier(times, events)
    assert (curve.times[0], curve.survival[0]) == (0, 1)
    assert ((curve.lower <= curve.survival) & (curve.survival <= curve.upper)).all()


def test_a_tiny_group_with_a_huge_ratio_converges():
    times = np.array([1.0, 2, 4, 3, *range(5, 400)])
    codes = np.array([1, 1, 1] + [0] * 396)
    expected = PHReg(times, codes.astype(float)).fit(method="bfgs").params
    ratios = hazard_ratios(times, np.ones(399, dtype=bool), codes, reference=0)
    np.testing.assert_allclose(ratios["hazard_ratio"], np.exp(expected), rtol=0.01)
