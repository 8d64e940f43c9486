import numpy as np
import pandas as pd
import pytest

from cellmentor_sc._clinical.survival.coding import code_events, code_times

NAN = np.nan


@pytest.mark.parametrize("dtype", [None, object, "category", "string"])
@pytest.mark.parametrize(
    ("event", "censored"),
    [
        (True, False),
        (1, 0),
        (1.0, 0.0),
        ("1", "0"),
        ("TRUE", "False"),
        ("1:DECEASED", "0:LIVING"),
        ("1:anything", "0 : at all"),
        ("DECEASED", "LIVING"),
        (" dead ", "Alive"),
        ("Recurred/Progressed", "DiseaseFree"),
        ("DEAD WITH TUMOR", "ALIVE OR DEAD TUMOR FREE"),
        ("progression", "censored"),
    ],
)
def test_known_statuses(event, censored, dtype):
    status = pd.Series([censored, event, None, event], dtype=dtype)
    np.testing.assert_array_equal(code_events(status, "status"), [0, 1, NAN, 1])


@pytest.mark.parametrize("missing", ["", " ", "NA", "[Not Available]", "[not applicable]", "nan", pd.NA])
def test_missing_values_are_neither_events_nor_times(missing):
    np.testing.assert_array_equal(code_events(pd.Series(["Dead", missing]), "status"), [1, NAN])
    np.testing.assert_array_equal(code_times(pd.Series(["2.5", missing]), "time"), [2.5, NAN])


@pytest.mark.parametrize(
    "status", [[1, 2], [0, 1, 2], [-1, 1], ["Yes", "No"], ["Alive", "Undead"], ["0:LIVING", "2:OTHER"], [0, 0.5]]
)
def test_any_other_status_needs_its_event_named(status):
    with pytest.raises(ValueError, match="event_value="):
        code_events(pd.Series(status), "status")


@pytest.mark.parametrize(
    ("status", "event_value", "expected"),
    [
        ([1, 2, NAN], 2, [0, 1, NAN]),
        (["1", "2"], 2.0, [0, 1]),
        ([1, 1], 2, [0, 0]),
        ([1, 0], 0, [0, 1]),
        ([True, False], 0, [0, 1]),
        ([1, 0], True, [1, 0]),
        (["Yes", "No", "Unknown"], "yes", [1, 0, NAN]),
        (["1:DECEASED", "0:LIVING"], 1, [1, 0]),
        (["1:DECEASED", "0:LIVING"], "deceased", [1, 0]),
        (["1:Cancer", "1:Other", "cancer"], "1:Cancer", [1, 0, 1]),
        (["Cancer", "Other", "Living"], ["Cancer", "Other"], [1, 1, 0]),
    ],
)
def test_a_named_event(status, event_value, expected):
    np.testing.assert_array_equal(code_events(pd.Series(status), "status", event_value), expected)


@pytest.mark.parametrize("event_value", ["Yse", ["Yes", "Yse"]])
def test_a_mistyped_event_is_refused(event_value):
    with pytest.raises(ValueError, match=r"'Yse'.*'Yes', 'No'"):
        code_events(pd.Series(["Yes", "No"]), "status", event_value)


def test_time_0_is_valid_and_negative_or_infinite_times_are_not():
    np.testing.assert_array_equal(code_times(pd.Series([0, -1, np.inf, 3]), "time"), [0, NAN, NAN, 3])


def test_durations_are_read_in_days():
    np.testing.assert_array_equal(code_times(pd.Series(pd.to_timedelta(["36h", None])), "time"), [1.5, NAN])


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([True, False], "a status and not a time"),
        ([0, 1] * 10, "a status and not a time"),
        (["12", ">60"], "not a time: '>60'"),
        (pd.to_datetime(["2020-01-01"]), "dates"),
    ],
)
def test_what_is_not_a_time_is_refused(times, message):
    with pytest.raises(ValueError, match=message):
        code_times(pd.Series(times), "time")
