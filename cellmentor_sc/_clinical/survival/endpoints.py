"""What the names of a time and a status column say of the endpoint and the unit."""

from __future__ import annotations

import re
from dataclasses import dataclass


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
