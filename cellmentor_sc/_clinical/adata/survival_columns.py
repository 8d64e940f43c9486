"""Reading survival from `obs`: which columns, which rows, and one row for each patient."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._data import entries, slots
from ..._data.access import check_adata, obs_column
from ..._data.obs import Keys, key_list
from ..._messages import counted, number_text, quoted
from ..._tree.adata.first_cohort import is_first_cohort
from ..survival.coding import EventValue, check_times_of_both, code_events, code_times, endpoint_of, tied, unit_of
from ..survival.curves import unbroken
from ..survival.risk_sets import FROM_THE_START, FollowUp
from ..survival.wording import EXPLORATORY
from .columns import groups_to_test, known_values, outside_note, without_minus_one
from .patients import Patients, read_patients

MOST_GROUPS = 50
MOST_STRATA = 1000
_MOST_ENTERING_TOO_LATE = 0.25


@dataclass(frozen=True)
class SurvivalColumns:
    """For each row: its time, its event, its patient, and whether all three are known."""

    times: np.ndarray
    events: np.ndarray
    patients: Patients
    usable: np.ndarray


@dataclass(frozen=True)
class GroupedSurvival:
    """Each patient's follow-up, group and first row, with what a reader must be told of them."""

    follow_up: FollowUp
    groups: pd.Series
    rows: np.ndarray
    patients: Patients
    keys: Mapping[str, Any]
    endpoint: str
    unit: str
    n_left_out: int
    n_outside: int
    exploratory: bool

    @property
    def codes(self) -> np.ndarray:
        return self.groups.cat.codes.to_numpy(dtype=np.intp)

    def by_group(self) -> dict[str, FollowUp]:
        """Return the follow-up of each group, in the column's order."""
        codes = self.codes
        return {name: self.follow_up[codes == code] for code, name in enumerate(self.groups.cat.categories)}

    def losses(self) -> list[str]:
        """Tell of rows that were merged or left out."""
        needs = "time, status, group" + ", stratum" * bool(self.keys["strata"])
        needs += ", entry before the time" * bool(self.keys["entry_key"])
        n_invalid = self.n_left_out - self.n_outside
        left_out = f"{counted(n_invalid, 'row')} left out: no valid {needs} or patient."
        return self.patients.notes() + [left_out] * bool(n_invalid)

    def broken_curves(self) -> list[str]:
        """Tell of patients whom delayed entry cuts off from the rest of their group."""
        lost = {name: len(group.times) - len(unbroken(group).times) for name, group in self.by_group().items()}
        names, patients = quoted([name for name in lost if lost[name]], 3), counted(sum(lost.values()), "patient")
        note = f"The curves and medians of {names} omit {patients}, from before or after a time with nobody at risk."
        return [note] * any(lost.values())

    def notes(self) -> list[str]:
        """Return all that must be shown with any result."""
        keys, design = self.keys, []
        if keys["strata"]:
            design.append(f"Stratified by {', '.join(keys['strata'])}.")
        if keys["entry_key"]:
            design.append(f"At risk from {keys['entry_key']}.")
        if keys["max_time"]:
            design.append(f"Follow-up cut at {number_text(keys['max_time'], 6)} ({self.unit}).")
        losses = self.losses() + outside_note(self.n_outside)
        return [" ".join(design)] * bool(design) + losses + [EXPLORATORY] * self.exploratory


def read_survival(
    adata: AnnData, time_key: str, event_key: str, event_value: EventValue | None = None, patient_key: str | None = None
) -> SurvivalColumns:
    """Code the survival columns, or refuse them."""
    if time_key is None or event_key is None:
        raise ValueError(
            "Survival needs both `time_key=` and `event_key=`: the columns of `obs` with each patient's time and "
            f"status. Its columns: {quoted(adata.obs.columns, 12)}."
        )
    if time_key == event_key:
        raise ValueError(f"`time_key` and `event_key` are both {time_key!r}. Pass the time and the status columns.")
    time_name, event_name = f"`obs[{time_key!r}]`", f"`obs[{event_key!r}]`"
    times = code_times(obs_column(adata, time_key, "time_key"), time_name)
    events = code_events(without_minus_one(obs_column(adata, event_key, "event_key")), event_name, event_value)
    _check_one_endpoint(time_key, event_key)
    patients = read_patients(adata, patient_key, is_credible=lambda found: not len(found.conflicting(times)))
    usable = ~np.isnan(times) & ~np.isnan(events) & (patients.codes >= 0)
    if not usable.any():
        raise ValueError(
            f"No row has a patient, a time of 0 or more in {time_name} and a status in {event_name}. "
            "Pass other columns, or check the join that made them."
        )
    for key, values in ((time_key, times), (event_key, events)):
        patients.check_one_value(np.where(usable, values, np.nan), key)
    known = pd.DataFrame({"time": times, "event": events}).groupby(patients.codes).first().loc[0:]
    check_times_of_both(known["time"].to_numpy(), known["event"].to_numpy(), time_name, event_name)
    return SurvivalColumns(times, events == 1, patients, usable)


def read_grouped_survival(
    adata: AnnData,
    groupby: str,
    time_key: str | None = None,
    event_key: str | None = None,
    event_value: EventValue | None = None,
    patient_key: str | None = None,
    strata: Keys = None,
    entry_key: str | None = None,
    max_time: float | None = None,
    key: str | None = None,
) -> GroupedSurvival:
    """Return each patient once, with a group; the survival keys that are left out are the tree's."""
    check_adata(adata)
    if max_time is not None and (isinstance(max_time, bool) or not isinstance(max_time, Real) or not max_time > 0):
        raise ValueError(f"`max_time={max_time!r}` must be a number above 0, in the unit of the times.")
    groups, outside = groups_to_test(adata, groupby, "groupby")
    given = {"time_key": time_key, "event_key": event_key, "event_value": event_value, "patient_key": patient_key}
    keys = _with_tree_defaults(adata, groupby, key, given)
    columns = read_survival(adata, **keys)
    keys |= {"strata": key_list(strata, "strata"), "entry_key": entry_key, "max_time": max_time}
    if groupby in keys["strata"]:
        raise ValueError(f"{groupby!r} is both `groupby` and in `strata`, so no groups would be compared.")

    starts = _entries(adata, entry_key, keys["time_key"], columns)
    # An end far beyond every time would widen what counts as a tie.
    end = max_time if max_time and max_time < np.nanmax(columns.times) else np.inf
    times, starts, cap = tied(np.array(np.broadcast_arrays(columns.times, starts, end), dtype=float))
    events = columns.events & (times <= cap)
    follow_up = FollowUp(np.minimum(times, cap), events, starts, _strata(adata, keys["strata"], columns.patients))
    usable = columns.usable & (follow_up.entries < follow_up.times) & (follow_up.strata >= 0)
    if not usable.any():
        raise ValueError("No patient with survival data has a stratum, and enters before the end of the follow-up.")
    usable &= groups.codes >= 0
    rows = _first_rows(groups, usable, columns.patients, groupby)
    groups = groups[rows].remove_unused_categories()
    if len(groups.categories) > MOST_GROUPS:
        raise ValueError(
            f"`obs[{groupby!r}]` has {len(groups.categories):,} different values, and survival compares at most "
            f"{MOST_GROUPS} groups. Merge some groups, prune a tree, or cut a measurement with `pandas.qcut`."
        )
    endpoint = endpoint_of(keys["event_key"])
    is_timedelta = obs_column(adata, keys["time_key"], "time_key").dtype.kind == "m"
    return GroupedSurvival(
        follow_up[rows],
        pd.Series(groups, name=groupby),
        rows,
        columns.patients,
        keys,
        endpoint=(endpoint and endpoint.name) or f"Time to {keys['event_key']}",
        unit="days" if is_timedelta else unit_of(keys["time_key"]) or keys["time_key"],
        n_left_out=adata.n_obs - int(usable.sum()),
        n_outside=int(outside.sum()),
        exploratory=is_first_cohort(adata, groupby),
    )


def _with_tree_defaults(adata: AnnData, groupby: str, key: str | None, given: dict[str, Any]) -> dict[str, Any]:
    trees = entries.stored_keys(adata, entries.TREE)
    key = key or (groupby if groupby in trees else None)
    if key is None and len(trees) != 1 and slots.TREE not in trees:
        return given
    defaults = dict(entries.find(adata, entries.TREE, key).content.get("survival", {}))
    for passed, other in (("time_key", "event_key"), ("event_key", "time_key")):
        if given[other] is None and other in defaults and given[passed] not in (None, defaults[passed]):
            obs_column(adata, given[passed], passed)
            endpoint = endpoint_of(given[passed])
            if endpoint is None or endpoint != endpoint_of(defaults[other]):
                raise ValueError(
                    f"`{passed}={given[passed]!r}` is not the tree's, so the tree's `{other}={defaults[other]!r}` may "
                    f"be of another endpoint. Pass `{other}=` too."
                )
    # The tree's event value belongs to the tree's status column.
    if given["event_key"] not in (None, defaults.get("event_key")):
        defaults.pop("event_value", None)
    return {name: defaults.get(name) if value is None else value for name, value in given.items()}


def _check_one_endpoint(time_key: str, event_key: str) -> None:
    of_time, of_event = endpoint_of(time_key), endpoint_of(event_key)
    if of_time and of_event and of_time.ends_at != of_event.ends_at:
        raise ValueError(
            f"By their names, `time_key={time_key!r}` runs until {of_time.ends_at} and `event_key={event_key!r}` marks "
            f"{of_event.ends_at}. Pass the time and the status of one endpoint, or rename a column if they are."
        )


def _entries(adata: AnnData, entry_key: str | None, time_key: str, columns: SurvivalColumns) -> np.ndarray:
    if entry_key is None:
        return np.full(adata.n_obs, FROM_THE_START)
    times = code_times(obs_column(adata, entry_key, "entry_key"), f"`obs[{entry_key!r}]`")
    columns.patients.check_one_value(times, entry_key)
    if len(units := {unit_of(entry_key), unit_of(time_key)} - {None}) > 1:
        raise ValueError(f"`{entry_key=}` and `{time_key=}` are in {quoted(sorted(map(str, units)))}. Use one unit.")
    times = np.where(times == 0, FROM_THE_START, times)
    if (too_late := (times >= columns.times)[columns.usable]).mean() > _MOST_ENTERING_TOO_LATE:
        raise ValueError(
            f"In {too_late.sum():,} of {len(too_late):,} rows, `obs[{entry_key!r}]` is not before `obs[{time_key!r}]`. "
            "Both must count from the same start, such as the diagnosis. If they do, leave those rows out."
        )
    return times


def _strata(adata: AnnData, keys: list[str], patients: Patients) -> np.ndarray:
    """Number each combination of the columns' values, with -1 where one is missing."""
    strata = np.zeros(adata.n_obs, dtype=np.intp)
    for key in keys:
        values = known_values(adata, key, "strata")
        patients.check_one_value(values, key)
        codes, levels = pd.factorize(values)
        if values.dtype.kind == "f" and (levels % 1 != 0).any():
            raise ValueError(f"`obs[{key!r}]` is a measurement. Pass it in `covariates`, or cut it with `pandas.qcut`.")
        strata = pd.factorize(np.where((strata < 0) | (codes < 0), np.nan, strata * len(levels) + codes))[0]
    if strata.max() >= MOST_STRATA:
        raise ValueError(f"`strata` makes {strata.max() + 1:,} strata, and the limit is {MOST_STRATA:,}. Merge some.")
    return strata


def _first_rows(groups: pd.Categorical, usable: np.ndarray, patients: Patients, groupby: str) -> np.ndarray:
    rows = np.flatnonzero(usable)
    if not len(rows):
        raise ValueError(f"`obs[{groupby!r}]` is empty in every row that has survival data. Pass another `groupby`.")
    if len(names := patients.conflicting(pd.Series(groups).where(usable))):
        raise ValueError(
            f"{len(names):,} patients have rows in more than one group of `obs[{groupby!r}]` ({quoted(names, 3)}), but "
            "a patient can be on one curve only. Keep one sample of each patient or, for cells, make one row a patient "
            f"with `cms.tl.aggregate_samples(adata, {patients.key or 'patient'!r})`, and group those."
        )
    return rows[np.unique(patients.codes[rows], return_index=True)[1]]
