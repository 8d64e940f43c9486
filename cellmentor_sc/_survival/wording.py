"""The sentences that go with a survival result, wherever it is shown."""

from __future__ import annotations

import numpy as np

_EXPLORATORY = "Exploratory: confirm these groups in a second cohort."


def headline(p_value: float, n_groups: int, n_events: int, n_patients: int) -> str:
    """State the test, or why there is none, and the events counted."""
    if np.isnan(p_value):
        test = "One group, so no log-rank test" if n_groups == 1 else "Too few events for a log-rank test"
    else:
        test = "Log-rank p < 1e-16" if p_value < 1e-16 else f"Log-rank p = {p_value:.2g}"
    return f"{test}; {counted(n_events, 'event')} in {counted(n_patients, 'patient')}"


def notes(n_left_out: int, *, exploratory: bool) -> list[str]:
    """Return the cautions that apply."""
    return ([left_out(n_left_out)] if n_left_out else []) + ([_EXPLORATORY] if exploratory else [])


def left_out(n_rows: int) -> str:
    """Say how many rows were not used, and why."""
    return f"{counted(n_rows, 'row')} left out: no valid time, status, group or patient."


def counted(number: int, noun: str) -> str:
    """Put a number before a noun."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
