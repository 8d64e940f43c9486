import anndata as ad
import numpy as np
import pandas as pd
import pytest

from cellmentor_sc._views.survival import survival_view


def view_of(times, events):
    obs = pd.DataFrame({"time": times, "event": events, "group": "all"}, index=np.arange(len(times)).astype(str))
    return survival_view(ad.AnnData(obs=obs), "group", time_key="time", event_key="event")


def test_a_worked_example():
    view = view_of([0, 2, 2, 4, 5], [1, 0, 1, 1, 0])
    (curve,) = view.curves
    assert list(curve.times) == [0, 0, 2, 4, 5]
    assert list(curve.survival) == pytest.approx([1, 0.8, 0.6, 0.3, 0.3])
    assert list(curve.censor_times) == [2, 5]
    assert list(curve.censor_survival) == pytest.approx([0.6, 0.3])
    assert dict(zip(view.ticks, curve.at_risk, strict=True)) == {0: 5, 1: 4, 2: 4, 3: 2, 4: 2, 5: 1}
    assert (curve.size, curve.events, curve.median) == (5, 3, 4)


def test_a_large_cohort_is_thinned_to_points_of_its_true_curve():
    rng = np.random.default_rng(0)
    times = rng.exponential(size=20_000)
    curve = view_of(times, np.ones(20_000, dtype=bool)).cohort
    assert len(curve.times) <= 1002
    np.testing.assert_allclose(curve.survival, [np.mean(times > time) for time in curve.times], atol=1e-9)
    assert len(view_of(times, rng.random(20_000) < 0.5).cohort.censor_times) <= 201
