"""Reading status and time as clinical tables spell them: the names of the columns, and their values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from ..._data.missing import MISSING_MARKS
from ..._messages import quoted

EventValue: TypeAlias = str | float | Sequence[str | float]
_States: TypeAlias = dict[object, tuple[str, ...]]

_MISSING = {mark.casefold() for mark in MISSING_MARKS} | {"none"}
_NOT_KNOWN = {"unknown", "not reported", "not available"}
_EVENTS = (
    *("1", "true", "event", "deceased", "dead", "died", "death", "dead with tumor"),
    *("recurred/progressed", "recurred", "recurrence", "progressed", "progression", "relapsed", "relapse"),
)
_CENSORED = (
    *("0", "false", "no event", "censored", "living", "alive", "alive or dead tumor free"),
    *("diseasefree", "disease free", "disease-free", "not recurred"),
    *("progressionfree", "progression free", "progression-free"),
)
_VOCABULARY = dict.fromkeys(_EVENTS, 1.0) | dict.fromkeys(_CENSORED, 0.0)
_MOST_STATES = 10
# A difference between the shares of missing times with and without an event, and how seldom chance may explain it.
_UNEVEN, _BY_CHANCE = 0.25, 0.001
# Times that are this close, as a share of the mean time, are one. It is the tolerance of R's `survival`.
_TIED = np.sqrt(np.finfo(float).eps)
_SWAP_ADVICE = "If time and status are swapped, exchange `time_key=` and `event_key=`."


@dataclass(frozen=True)
class Endpoint:
    """An endpoint's name, and what ends its time. Endpoints that end alike can share a column of times."""

    name: str | None
    ends_at: str


_ENDPOINTS = {
    spelling: Endpoint(name, ends_at)
    for spellings, name, ends_at in (
        ("os, overall survival", "Overall survival", "death"),
        ("dss, disease specific", "Disease-specific survival", "death"),
        ("css, bcss, cancer specific", "Cancer-specific survival", "death"),
        # Which deaths count is up to `event_value`.
        ("vital status", None, "death"),
        ("pfs, progression free", "Progression-free survival", "progression"),
        ("pfi", "Progression-free interval", "progression"),
        ("ttp", "Time to progression", "progression"),
        ("dfs, disease free", "Disease-free survival", "recurrence"),
        ("dfi", "Disease-free interval", "recurrence"),
        ("rfs, recurrence free, relapse free", "Recurrence-free survival", "recurrence"),
        ("dmfs, mfs, metastasis free", "Metastasis-free survival", "metastasis"),
        ("efs, event free", "Event-free survival", "any event"),
    )
    for spelling in spellings.split(", ")
}
_UNITS = {"days": "days?", "weeks": "weeks?|wks?", "months": "months?|mos?|mths?", "years": "years?|yrs?"}
_NO_EVENT = re.compile(r"cnsr|(?<!un)(?<!not )(censor|(cens|alive)\b)|\b(living|survived|survivor|free$)\b")


def name_words(name: str) -> str:
    """Return the words of a column's name, in lower case: `'OS.time'` and `'osTime'` give `'os time'`."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)).lower()


def endpoint_of(column: str) -> Endpoint | None:
    """Return the endpoint that a column is named for, if it is named for exactly one."""
    words = f" {name_words(column)} "
    found = {endpoint for spelling, endpoint in _ENDPOINTS.items() if f" {spelling} " in words}
    return found.pop() if len(found) == 1 else None


def may_mark_censoring(column: str) -> bool:
    """Tell whether a flag is named for the absence of the event, as `'CNSR'`, `'is_alive'` and `'relapse_free'` are."""
    return bool(_NO_EVENT.search(name_words(column)))


def unit_of(column: str) -> str | None:
    """Return the unit of time that a column is named for. In `'os_5_years'`, the years are a cap and no unit."""
    found = [unit for unit, spellings in _UNITS.items() if re.search(rf"(?<!\d )\b({spellings})\b", name_words(column))]
    return found[0] if len(found) == 1 else None


def code_events(status: pd.Series, name: str, event_value: EventValue | None = None) -> np.ndarray:
    """Return 1 for an event, 0 for a censored row and NaN for a missing status; errors call the column `name`."""
    codes, values = pd.factorize(status)
    missing = _MISSING if event_value is None else _MISSING | _NOT_KNOWN
    states = {value: words for value in values if (words := _spellings(value))[0] not in missing}
    if len({words[0] for words in states.values()}) > _MOST_STATES:
        raise ValueError(
            f"{name} holds {len(states):,} different values ({quoted(values, 3)}), too many for a status. "
            + _SWAP_ADVICE
        )
    is_flag = len(states) > 0 and all(words[-1] in {"0", "1", "true", "false"} for words in states.values())
    if event_value is None and is_flag and may_mark_censoring(str(status.name)):
        raise ValueError(
            f"By its name, {name} may mark the patients who had no event, and studies use such names both ways. Pass "
            "`event_value=0` if 1 or True means censored, as in CDISC's CNSR, or `event_value=1` if it means the event."
        )

    known = _by_vocabulary(states, name) if event_value is None else _by_event_value(states, name, event_value)
    # The extra entry is for the code -1, which pandas gives to a missing value.
    return np.array([*(known.get(value, np.nan) for value in values), np.nan], dtype=float)[codes]


def code_times(times: pd.Series, name: str) -> np.ndarray:
    """Return each time as a number, or NaN where it is missing, negative or infinite."""
    if times.dtype.kind == "M":
        raise ValueError(f"{name} holds dates, not durations. Subtract each patient's start date from it first.")
    if times.dtype.kind == "m":
        times = times / np.timedelta64(1, "D")
    if times.dtype.kind not in "biuf":
        times = _parse_times(times.astype(object), name)
    numbers = times.to_numpy(dtype=float, na_value=np.nan)
    numbers = np.where(np.isfinite(numbers) & (numbers >= 0), numbers, np.nan)
    known = numbers[~np.isnan(numbers)]
    if times.dtype.kind == "b" or (len(known) > _MOST_STATES and set(np.unique(known)) == {0, 1}):
        raise ValueError(f"{name} holds only 0 and 1, so it is a status and not a time. " + _SWAP_ADVICE)
    return tied(numbers)


def tied(times: np.ndarray) -> np.ndarray:
    """Give times that differ only by rounding the lowest of their values."""
    values = np.unique(times[np.isfinite(times)])
    if len(values) < 2:
        return times
    lowest = values[np.diff(values, prepend=-np.inf) > _TIED * np.abs(values).mean()]
    return np.where(np.isfinite(times), lowest[np.searchsorted(lowest, times, side="right") - 1], times)


def check_times_of_both(times: np.ndarray, events: np.ndarray, time_name: str, event_name: str) -> None:
    """Refuse a time that is missing because of the status, or a status that is noted only for events."""
    from scipy.stats import fisher_exact

    had_event, censored, lacking = events == 1, events == 0, np.isnan(times)
    n_unmarked = np.count_nonzero(np.isnan(events) & ~lacking)
    if had_event.any() and not censored.any() and n_unmarked > max(1, _UNEVEN * len(events) / 2):
        raise ValueError(
            f"{event_name} marks no patient as censored, and is missing for {n_unmarked:,} who have a time. Leaving "
            "them out would make survival look too short. If they had no event, fill in their status; if their "
            "status is not known, leave those rows out."
        )
    if not had_event.any() or not censored.any():
        return
    if (times[had_event] > 0).any() and not (times[censored] > 0).any():
        lacking = lacking | censored  # Filled with zeros.
    for side, other, who in ((censored, had_event, "censored patients"), (had_event, censored, "patients with events")):
        counts = [[np.count_nonzero(rows & lacking), np.count_nonzero(rows & ~lacking)] for rows in (side, other)]
        excess = lacking[side].mean() - lacking[other].mean()
        if (excess == 1 and side.sum() > 1) or (excess >= _UNEVEN and fisher_exact(counts).pvalue < _BY_CHANCE):
            raise ValueError(
                f"{time_name} has no time for {counts[0][0]:,} of the {side.sum():,} {who}, against {counts[1][0]:,} "
                f"of the other {other.sum():,}, so leaving them out would bias every curve. Pass a column with the "
                "time of the event or, for the censored, of the last follow-up, such as "
                "`obs['days_to_death'].fillna(obs['days_to_last_follow_up'])`."
            )


def _by_vocabulary(states: _States, name: str) -> dict[object, float]:
    if unknown := [value for value, words in states.items() if words[0] not in _VOCABULARY]:
        raise ValueError(
            f"{name} holds {quoted(states)}, and whether {quoted(unknown)} means an event cannot be told. Name the "
            "value or values that do with `event_value=`, such as `event_value=2` where 1 is alive and 2 is dead. "
            + _SWAP_ADVICE
        )
    return {value: _VOCABULARY[words[0]] for value, words in states.items()}


def _by_event_value(states: _States, name: str, event_value: EventValue) -> dict[object, float]:
    coded: dict[object, float] = dict.fromkeys(states, 0.0)
    for wanted in np.atleast_1d(np.asarray(event_value, dtype=object)):
        # A prefix can be shared by several outcomes, so a value given in full is matched by its words.
        forms = set(_spellings(wanted)[-2:])
        matches = [value for value, words in states.items() if forms.intersection(words)]
        # One state alone may be a subset in which nobody had the event.
        if not matches and len(states) > 1:
            raise ValueError(f"{wanted!r}, given as `event_value`, is not in {name}. Pass one of {quoted(states, 10)}.")
        coded |= dict.fromkeys(matches, 1.0)
    return coded


def _parse_times(times: pd.Series, name: str) -> pd.Series:
    numbers = pd.to_numeric(times, errors="coerce")
    unread = times[numbers.isna() & times.notna()].unique()
    if text := [value for value in unread if _spellings(value)[0] not in _MISSING | _NOT_KNOWN]:
        raise ValueError(
            f"{name} holds text that is not a time: {quoted(text, 3)}. Convert it to numbers, with NaN where the "
            "time is unknown. " + _SWAP_ADVICE
        )
    return numbers


def _spellings(value: object) -> tuple[str, ...]:
    """Return the forms of a value, the deciding one first: `'1:DEAD'` gives `('1', 'dead', '1:dead')`."""
    if isinstance(value, bool | np.bool_):
        return str(value).casefold(), str(int(value))
    text = re.sub(r"^(\d+)\.0*$", r"\1", " ".join(str(value).casefold().split()))
    prefixed = re.fullmatch(r"(\d+) ?: ?(.*)", text)
    return (*prefixed.groups(), text) if prefixed else (text,)
