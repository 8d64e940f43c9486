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
from cellmentor_sc._clinical.survival.partial_likelihood import PartialLikelihood
from cellmentor_sc._clinical.survival.risk_sets import FollowUp, RiskSets


def followed(times, events, entries=-1.0, strata=0):
    times, events, entries, strata = np.broadcast_arrays(times, events, entries, strata)
    return FollowUp(times.astype(float), events == 1, entries.astype(float), strata)


def ratios_of(follow_up, codes):
    groups = pd.DataFrame({"group": pd.Categorical(np.asarray(codes).astype(str))})
    return cox_model(follow_up, groups, {"group": "0"}).terms.iloc[1:]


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


def test_the_median_of_an_even_number_of_deaths_is_the_middle_one():
    for n in range(2, 40, 2):
        assert kaplan_meier(followed(np.arange(1, n + 1), 1)).median()[0] == n / 2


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
    assert ((curve.lower <= curve.survival) & (curve.survival <= curve.upper)).all()


def test_a_tiny_group_with_a_huge_ratio_converges():
    times = np.array([1.0, 2, 4, 3, *range(5, 400)])
    codes = np.array([1, 1, 1] + [0] * 396)
    expected = PHReg(times, codes.astype(float)).fit(method="bfgs").params
    np.testing.assert_allclose(ratios_of(followed(times, 1), codes)["hazard_ratio"], np.exp(expected), rtol=0.01)


def test_the_start_is_the_maximum_and_the_residuals_follow_their_definition(seed):
    rng = np.random.default_rng(seed)
    design, entries, strata = rng.normal(size=(80, 2)), rng.random(80), rng.integers(0, 2, 80)
    follow_up = followed(entries + rng.exponential(size=80), rng.random(80) < 0.7, entries, strata)
    likelihood = PartialLikelihood(RiskSets(follow_up), design)
    best = likelihood.maximum()
    expected = []
    for row in np.flatnonzero(follow_up.events):
        time = follow_up.times[row]
        at_risk = design[(entries < time) & (time <= follow_up.times) & (strata == strata[row])]
        expected.append(design[row] - np.average(at_risk, axis=0, weights=np.exp(at_risk @ best)))
    np.testing.assert_allclose(likelihood.schoenfeld_residuals(best), expected, atol=1e-9)
    np.testing.assert_allclose(np.sum(expected, axis=0), 0, atol=1e-4)
