import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lifelines.statistics import multivariate_logrank_test
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import survdiff

from cellmentor_sc._clinical.survival.cox import cox_model
from cellmentor_sc._clinical.survival.curves import kaplan_meier
from cellmentor_sc._clinical.survival.log_rank import log_rank, pairwise_log_rank
from cellmentor_sc._clinical.survival.risk_sets import FollowUp, RiskSets, comparable_pairs, misordered_pairs


def followed(times, events, entries=-1.0, strata=0):
    times, events, entries, strata = np.broadcast_arrays(times, events, entries, strata)
    return FollowUp(times.astype(float), events == 1, entries.astype(float), strata)


def ratios_of(follow_up, codes):
    groups = pd.DataFrame({"group": pd.Categorical(np.asarray(codes).astype(str))})
    return cox_model(follow_up, groups, {"group": "0"}, {}).terms.iloc[1:]


def test_a_group_that_leaves_before_any_event_adds_no_degree_of_freedom():
    times, events, codes = np.array([[2, 3, 5, 4, 6, 7, 1], [1, 1, 0, 1, 1, 0, 0], [0, 0, 0, 1, 1, 1, 2]])
    assert log_rank(followed(times, events), codes) == pytest.approx(survdiff(times[:-1], events[:-1], codes[:-1]))


def test_the_log_rank_test_is_that_of_lifelines(seed):
    times, events, codes = np.random.default_rng(seed).integers(0, [[20], [2], [5]], (3, 200))
    expected = multivariate_logrank_test(times, codes, events)
    assert log_rank(followed(times, events), codes) == pytest.approx((expected.test_statistic, expected.p_value))


def test_a_group_whose_events_all_come_after_the_reference_has_gone_has_no_ratio():
    ratios = ratios_of(followed([1, 3, 2, 4, 8, 9], 1), [0, 0, 1, 1, 2, 2])
    assert list(ratios["hazard_ratio"].isna()) == [False, True]


def test_the_median_of_an_even_number_of_deaths_is_between_the_middle_two():
    for n in range(2, 40, 2):
        assert kaplan_meier(followed(np.arange(1, n + 1), 1)).median()[0] == (n + 1) / 2


@pytest.mark.parametrize("plain", [True, False])
@settings(max_examples=40)
@given(st.lists(st.tuples(*(st.integers(0, most) for most in (6, 1, 3, 7, 1))), min_size=1, max_size=14))
def test_any_tiny_cohort_gives_sound_numbers_or_none(plain, rows):
    times, events, codes, spans, strata = np.array(rows).T
    follow_up = followed(times, events) if plain else followed(times, events, np.maximum(times - spans - 1, -1), strata)
    codes = np.unique(codes, return_inverse=True)[1]
    p_value = log_rank(follow_up, codes)[1]
    assert np.isnan(p_value) or 0 < p_value <= 1
    for a, b, _, p_value, _ in pairwise_log_rank(follow_up, codes).itertuples(index=False):
        pair = np.isin(codes, [a, b])
        assert p_value == pytest.approx(log_rank(follow_up[pair], codes[pair])[1], nan_ok=True)
    ratios = ratios_of(follow_up, codes).dropna()
    assert ((ratios["lower"] > 1e-4) & (ratios["lower"] < ratios["upper"]) & (ratios["upper"] < 1e4)).all()
    curve = kaplan_meier(follow_up)
    assert (curve.times[0], curve.survival[0]) == (0, 1)
    assert ((curve.lower <= curve.survival) & (curve.survival <= curve.upper))[curve.survival > 0].all()


def test_a_tiny_group_with_a_huge_ratio_converges():
    times = np.array([1.0, 2, 4, 3, *range(5, 400)])
    codes = np.array([1, 1, 1] + [0] * 396)
    expected = PHReg(times, codes.astype(float)).fit(method="bfgs").params
    np.testing.assert_allclose(ratios_of(followed(times, 1), codes)["hazard_ratio"], np.exp(expected), rtol=0.01)


def test_pairs_are_counted_as_one_by_one(seed):
    entries, spans, events, strata, scores = np.random.default_rng(seed).integers(0, [[5], [6], [2], [2], [9]], (5, 80))
    times = entries + spans + 1
    is_pair = (entries < times[:, None]) & (times[:, None] < times + 0.5 * (events == 0))
    is_pair &= (events[:, None] == 1) & (strata[:, None] == strata)
    sets = RiskSets(followed(times, events, entries, strata))
    assert comparable_pairs(sets) == is_pair.sum()
    assert misordered_pairs(sets, scores) == (np.sign(scores - scores[:, None])[is_pair] + 1).sum() / 2
