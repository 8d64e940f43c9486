"""Survival statistics for the groups of any `obs` column."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._io.survival_columns import GroupedSurvival, read_grouped_survival
from ..._messages import quoted, warn
from ..._survival import statistics
from ..._survival import statistics as wording
from ..._survival.coding import EventValue
from ..._survival.curves import kaplan_meier


@dataclass(frozen=True, repr=False, eq=False)
class SurvivalResult:
    """What :func:`survival` returns. A statistic that does not exist is NaN, and intervals are at 95%.

    Attributes
    ----------
    p_value
        Of the log-rank test over all groups.
    statistic
        That test's chi-squared.
    groups
        For each group: `size` (patients), `events`, `median`, `median_lower` and `median_upper`.
    pairwise
        For each pair: `group_a`, `group_b`, the log-rank `statistic` and `p_value`, and `p_adjusted`
        (Benjamini-Hochberg).
    hazard_ratios
        For each group but the reference: `reference`, the Cox `hazard_ratio` against it, `lower`, `upper` and
        the Wald `p_value`.
    n_left_out
        The rows with no valid time, status, group or patient.
    exploratory
        Whether the groups are the leaves of a tree that was drawn on these rows.
    """

    p_value: float
    statistic: float
    groups: pd.DataFrame
    pairwise: pd.DataFrame
    hazard_ratios: pd.DataFrame
    n_left_out: int
    exploratory: bool

    def __repr__(self) -> str:
        groups = self.groups
        lines = [wording.headline(self.p_value, len(groups), groups["events"].sum(), groups["size"].sum())]
        lines += wording.notes(self.n_left_out, exploratory=self.exploratory)
        for name in ("groups", "hazard_ratios", "pairwise"):
            if len(table := getattr(self, name)):
                text = table.to_string(
                    float_format="{:.4g}".format, index=name != "pairwise", index_names=False, max_rows=30
                )
                lines += ["", f".{name}", text]
        return "\n".join(lines)


def survival(
    adata: AnnData,
    groupby: str,
    *,
    time_key: str | None = None,
    event_key: str | None = None,
    event_value: EventValue | None = None,
    patient_key: str | None = None,
    reference: str | None = None,
    key: str | None = None,
) -> SurvivalResult:
    """Compare survival between groups: log-rank tests, medians and Cox hazard ratios.

    The four survival arguments default to those given to :func:`vis_split`. Rows with a missing or negative time,
    or with no status, group or patient, are left out with a warning that counts them.

    Parameters
    ----------
    adata
        Patients, or cells or samples together with `patient_key`.
    groupby
        The column of `obs` with the groups, at most 50 of them.
    time_key
        The column of `obs` with the time to the event or to the last follow-up.
    event_key
        The column of `obs` with the status: booleans, 0 and 1, or words such as `"1:DECEASED"` and `"Alive"`.
    event_value
        The value, or list of values, that means an event. Any other coding, such as 1 and 2, needs it.
    patient_key
        The column of `obs` that names the patient, who then counts once. Cells with CellMentor factors need it.
    reference
        The group that hazard ratios are taken against. By default, the largest one that has an event.
    key
        The tree whose survival arguments are the defaults, if there are several and `groupby` is none of them.

    Returns
    -------
    A :class:`SurvivalResult`, with `p_value`, `groups`, `pairwise` and `hazard_ratios`. Nothing is written.
    """
    data = read_grouped_survival(
        adata,
        groupby,
        time_key=time_key,
        event_key=event_key,
        event_value=event_value,
        patient_key=patient_key,
        key=key,
    )
    groups = _describe_groups(data).rename_axis(groupby)
    baseline = _reference_position(groups, reference)
    if data.n_left_out:
        warn(wording.left_out(data.n_left_out))

    statistic, p_value = statistics.log_rank(data.times, data.events, data.codes)
    pairwise = statistics.pairwise_log_rank(data.times, data.events, data.codes)
    for side in ("group_a", "group_b"):
        pairwise[side] = groups.index[pairwise[side]]
    ratios = statistics.hazard_ratios(data.times, data.events, data.codes, baseline)
    ratios.index = groups.index.delete(baseline)
    ratios.insert(0, "reference", groups.index[baseline])
    return SurvivalResult(p_value, statistic, groups, pairwise, ratios, data.n_left_out, data.exploratory)


def _describe_groups(data: GroupedSurvival) -> pd.DataFrame:
    rows = [(len(times), events.sum(), *kaplan_meier(times, events).median()) for times, events in data.by_group()]
    return pd.DataFrame(rows, index=data.names, columns=["size", "events", "median", "median_lower", "median_upper"])


def _reference_position(groups: pd.DataFrame, reference: str | None) -> int:
    if reference is None:
        return int(np.argmax(groups["size"] * (groups["events"] > 0)))
    if str(reference) not in groups.index:
        raise ValueError(
            f"`reference={reference!r}` is not a group with survival data. Pass one of {quoted(groups.index, 12)}."
        )
    return groups.index.get_loc(str(reference))
