import anndata as ad
import numpy as np
import pandas as pd
import pytest

from cellmentor_sc._clinical.adata.survival_columns import read_grouped_survival
from cellmentor_sc._views.survival import survival_view


def view_of(times, events, time_key="time", event_key="event", entry=None):
    obs = pd.DataFrame({time_key: times, event_key: events, "group": "all", "entry": entry}).rename(str)
    keys = {"time_key": time_key, "event_key": event_key, "entry_key": entry and "entry"}
    adata = ad.AnnData(obs=obs)
    return survival_view(adata, read_grouped_survival(adata, "group", **keys))


def test_a_worked_example():
    view = view_of([0, 2, 2, 4, 5], [1, 0, 1, 1, 0])
    (curve,) = view.curves
    assert list(curve.times) == [0, 0, 2, 4, 5]
    assert list(curve.survival) == pytest.approx([1, 0.8, 0.6, 0.3, 0.3])
    assert list(curve.censor_times) == [2, 5]
    assert list(curve.censor_survival) == pytest.approx([0.6, 0.3])
    assert dict(zip(view.ticks, curve.at_risk, strict=True)) == {0: 5, 1: 4, 2: 4, 3: 2, 4: 2, 5: 1}
    assert (curve.size, curve.events, curve.median) == (5, 3, 4)


def test_a_large_cohort_is_thinned_to_points_of_its_true_curve(seed):
    rng = np.random.default_rng(seed)
    times = rng.exponential(size=20_000)
    curve = view_of(times, np.ones(20_000, dtype=bool)).cohort
    assert len(curve.times) <= 1002
    np.testing.assert_allclose(curve.survival, [np.mean(times > time) for time in curve.times], atol=1e-9)
    assert len(view_of(times, rng.random(20_000) < 0.5).cohort.censor_times) <= 201


def test_patients_are_at_risk_only_after_their_entry():
    view = view_of([2, 3, 4, 5], [1, 1, 0, 1], entry=[0, 0, 2, 3])
    assert list(view.cohort.at_risk) == [2, 2, 2, 2, 2, 1]
    assert list(view.cohort.survival) == pytest.approx([1, 0.5, 0.25, 0])


def test_a_median_that_rests_on_two_patients_is_not_quoted():
    view = view_of([1, 2, 3, 4, 5, 6, 50, 60], [0, 1, 0, 0, 0, 0, 1, 0])
    assert (view.cohort.median, view.cohort.median_text) == (50, "unsure")
    assert "fewer than 5 patients" in view.notes[-1]


def test_a_median_keeps_all_its_days():
    assert view_of([100] * 4 + [2455] + [3000] * 4, [1] * 9).cohort.median_text == "2,455"


@pytest.mark.parametrize(
    ("time_key", "event_key", "label"),
    [
        ("OS_MONTHS", "OS_STATUS", "Overall survival (months)"),
        ("os_days", "DSS", "Disease-specific survival (days)"),
        ("PFI.time", "PFI", "Progression-free interval (PFI.time)"),
        ("followUpYears", "dose_stopped", "Time to dose_stopped (years)"),
        ("os_5_years", "vital_status", "Time to vital_status (os_5_years)"),
    ],
)
def test_the_axis_names_the_endpoint_and_the_unit_that_the_columns_name(time_key, event_key, label):
    assert view_of([1, 2], [1, 0], time_key, event_key).time_label == label
