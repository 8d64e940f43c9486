"""Reading survival from `obs`: which columns, which rows, and one row for each patient."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._messages import quoted
from .._survival.coding import EventValue, code_events, code_times
from . import slots
from .access import check_adata, obs_column
from .model.results import factor_keys
from .stored import entries

MOST_GROUPS = 50


@dataclass(frozen=True)
class SurvivalColumns:
    """For each row: its time, its event, the number of its patient, and whether all three are known."""

    times: np.ndarray
    events: np.ndarray
    patients: np.ndarray
    usable: np.ndarray


@dataclass(frozen=True)
class GroupedSurvival:
    """One time, event and group for each patient, with what a reader must be told of them."""

    times: np.ndarray
    events: np.ndarray
    codes: np.ndarray
    names: list[str]
    time_key: str
    n_left_out: int
    exploratory: bool

    def by_group(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the times and the events of each group, in the order of `names`."""
        return [(self.times[self.codes == code], self.events[self.codes == code]) for code in range(len(self.names))]


def read_survival(
    adata: AnnData,
    time_key: str,
    event_key: str,
    *,
    event_value: EventValue | None = None,
    patient_key: str | None = None,
) -> SurvivalColumns:
    """Code the survival columns, or refuse them. Without `patient_key`, each row is a patient."""
    if time_key is None or event_key is None:
        raise ValueError(
            "Survival needs both `time_key=` and `event_key=`: the columns of `obs` with each patient's time and "
            f"status. Its columns: {quoted(adata.obs.columns, 12)}."
        )
    if time_key == event_key:
        raise ValueError(f"`time_key` and `event_key` are both {time_key!r}. Pass the time and the status columns.")
    times = code_times(obs_column(adata, time_key, "time_key"), f"`obs[{time_key!r}]`")
    events = code_events(obs_column(adata, event_key, "event_key"), f"`obs[{event_key!r}]`", event_value)
    patients, patient_names = _patients(adata, patient_key)
    usable = ~np.isnan(times) & ~np.isnan(events) & (patients >= 0)
    if not usable.any():
        raise ValueError(
            f"No row has a patient, a time of 0 or more in `obs[{time_key!r}]` and a status in `obs[{event_key!r}]`. "
            "Pass other columns, or check the join that made them."
        )
    for key, values in ((time_key, times), (event_key, events)):
        if len(torn := _torn_patients(patients[usable], values[usable])):
            raise ValueError(
                f"`obs[{key!r}]` differs between the rows of one patient, for {quoted(patient_names[torn], 3)}. "
                f"A patient has one time and one status: check that `patient_key={patient_key!r}` names patients."
            )
    return SurvivalColumns(times, events == 1, patients, usable)


def read_grouped_survival(
    adata: AnnData,
    groupby: str,
    *,
    time_key: str | None = None,
    event_key: str | None = None,
    event_value: EventValue | None = None,
    patient_key: str | None = None,
    key: str | None = None,
) -> GroupedSurvival:
    """Return each patient once, with a group; the keys that are left out are the tree's."""
    check_adata(adata)
    groups = pd.Categorical(obs_column(adata, groupby, "groupby"))
    given = {"time_key": time_key, "event_key": event_key, "event_value": event_value, "patient_key": patient_key}
    keys = _with_tree_defaults(adata, groupby, key, given)
    columns = read_survival(adata, **keys)

    rows = np.flatnonzero(columns.usable & (groups.codes >= 0))
    if not len(rows):
        raise ValueError(f"`obs[{groupby!r}]` is empty in every row that has survival data. Pass another `groupby`.")
    if len(torn := _torn_patients(columns.patients[rows], groups.codes[rows])):
        raise ValueError(
            f"{len(torn):,} patients have rows in more than one group of `obs[{groupby!r}]` "
            f"({quoted(_patients(adata, keys['patient_key'])[1][torn], 3)}), but a patient can be on one curve only. "
            f"Make one row a patient with `cms.tl.aggregate_samples(adata, {keys['patient_key']!r})`, and group those."
        )
    first_rows = rows[np.unique(columns.patients[rows], return_index=True)[1]]
    groups = groups[first_rows].remove_unused_categories()
    if len(groups.categories) > MOST_GROUPS:
        raise ValueError(
            f"`obs[{groupby!r}]` has {len(groups.categories):,} different values, and survival compares at most "
            f"{MOST_GROUPS} groups. Merge some groups, prune a tree, or cut a measurement with `pandas.qcut`."
        )
    return GroupedSurvival(
        columns.times[first_rows],
        columns.events[first_rows],
        groups.codes.astype(np.intp),
        [str(name) for name in groups.categories],
        keys["time_key"],
        n_left_out=adata.n_obs - len(rows),
        exploratory=groupby in entries.stored_keys(adata, entries.TREE),
    )


def _with_tree_defaults(adata: AnnData, groupby: str, key: str | None, given: dict[str, Any]) -> dict[str, Any]:
    trees = entries.stored_keys(adata, entries.TREE)
    key = key or (groupby if groupby in trees else None)
    if key is None and len(trees) != 1 and slots.TREE not in trees:
        return given
    defaults = dict(entries.find(adata, entries.TREE, key).content.get("survival", {}))
    # The tree's event value belongs to the tree's status column.
    if given["event_key"] not in {None, defaults.get("event_key")}:
        defaults.pop("event_value", None)
    return {name: defaults.get(name) if value is None else value for name, value in given.items()}


def _patients(adata: AnnData, patient_key: str | None) -> tuple[np.ndarray, pd.Index]:
    if patient_key is not None:
        return pd.factorize(obs_column(adata, patient_key, "patient_key"))
    if factor_keys(adata):
        raise ValueError(
            "These rows have CellMentor factors, so they are taken to be cells, and each cell would count as a "
            "patient. Pass `patient_key=`, the column of `obs` that names the patient, or make one row a patient with "
            "`cms.tl.aggregate_samples`. If each row is a patient, set `adata.obs['patient'] = adata.obs_names` and "
            "pass `patient_key='patient'`."
        )
    return np.arange(adata.n_obs), adata.obs_names


def _torn_patients(patients: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the patients whose rows do not all have the same value."""
    one_value = np.empty(patients.max() + 1, dtype=values.dtype)
    one_value[patients] = values
    return np.unique(patients[values != one_value[patients]])
