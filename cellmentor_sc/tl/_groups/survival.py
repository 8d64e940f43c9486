"""Survival statistics for the groups of any `obs` column."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd
from anndata import AnnData

from ..._clinical.adata.covariates import Reference, adjusted_model
from ..._clinical.adata.survival_columns import GroupedSurvival, read_grouped_survival
from ..._clinical.survival import wording
from ..._clinical.survival.coding import EventValue
from ..._clinical.survival.cox import RATIO_COLUMNS
from ..._clinical.survival.curves import kaplan_meier
from ..._clinical.survival.log_rank import log_rank, pairwise_log_rank
from ..._data.variables import Keys
from ..._messages import warn
from ..._numbers import number_text


@dataclass(frozen=True, repr=False, eq=False)
class SurvivalResult:
    """What :func:`survival` returns. A statistic that does not exist is NaN, and intervals are at 95%.

    Attributes
    ----------
    p_value
        Of the log-rank test over all groups: within `strata`, but not adjusted for `covariates`.
    statistic
        That test's chi-squared.
    groups
        For each group: `size` (patients), `events`, `median`, `median_lower` and `median_upper`.
    pairwise
        For each pair: `group_a`, `group_b`, the log-rank `statistic` and `p_value`, and `p_adjusted`
        (Benjamini-Hochberg).
    hazard_ratios
        For each group but the reference: `reference`, the Cox `hazard_ratio` against it, `lower`, `upper` and
        the Wald `p_value`. They are adjusted for `covariates` and `strata`.
    n_left_out
        The rows with no valid time, status, group, stratum, entry or patient.
    exploratory
        Whether the groups are the leaves of a tree that was drawn on these rows.
    covariates
        The same for each covariate's `variable` and `level`. A number has no level, and its ratio is for one unit.
    cox_p_value
        Of the Cox model's Wald test over all groups: whether they differ once `covariates` are allowed for.
    proportional_hazards
        For each hazard ratio, by `variable` and `level`: the `statistic`, `p_value` and `p_adjusted` of the test that
        it stays the same over time.
    notes
        The tests in words, the endpoint, and every caution that applies. They head the printed result.
    """

    p_value: float
    statistic: float
    groups: pd.DataFrame
    pairwise: pd.DataFrame
    hazard_ratios: pd.DataFrame
    n_left_out: int
    exploratory: bool
    covariates: pd.DataFrame
    cox_p_value: float
    proportional_hazards: pd.DataFrame
    notes: list[str]

    def __repr__(self) -> str:
        lines = list(self.notes)
        for name in ("groups", "hazard_ratios", "covariates", "proportional_hazards", "pairwise"):
            if len(table := getattr(self, name)):
                text = table.to_string(
                    float_format=lambda value: number_text(value, 4),
                    index=table.index.name is not None,
                    index_names=False,
                    max_rows=30,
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
    covariates: Keys = None,
    strata: Keys = None,
    entry_key: str | None = None,
    max_time: float | None = None,
    reference: Reference = None,
    key: str | None = None,
) -> SurvivalResult:
    """Compare survival between groups: log-rank tests, medians, and Cox hazard ratios adjusted for covariates.

    `time_key`, `event_key`, `event_value` and `patient_key` default to those given to :func:`vis_split`. Rows with a
    missing or negative time, or with no status, group or patient, are left out with a warning that counts them.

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
        The column of `obs` that names the patient, who then counts once. By default, a column with a name such as
        `PATIENT_ID` or `donor`, if its values repeat. Cells with CellMentor factors need it.
    covariates
        Columns of `obs` to adjust the hazard ratios for, such as age and stage. Patients with a missing value in one
        are left out of the Cox model alone.
    strata
        Columns of `obs`, such as the hospital. The tests and the Cox model then compare patients only within a stratum.
    entry_key
        The column of `obs` with the time at which each patient joined the study, if that was after time 0.
    max_time
        The end of follow-up, in the unit of the times. Patients who are followed for longer are censored there.
    reference
        The group that hazard ratios are taken against; by default, the largest one that has an event. A dictionary
        such as `{"subtype": "LumA", "stage": "I"}` also sets the levels of covariates, whose default is the lowest
        with an event if they are ordered, and else the largest.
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
        strata=strata,
        entry_key=entry_key,
        max_time=max_time,
        key=key,
    )
    model, incomplete = adjusted_model(adata, data, covariates, reference)
    broken = data.broken_curves()
    for message in data.losses() + broken + incomplete:
        warn(message)

    groups = _medians(data).rename_axis(groupby)
    statistic, p_value = log_rank(data.follow_up, data.codes)
    pairwise = pairwise_log_rank(data.follow_up, data.codes)
    for side in ("group_a", "group_b"):
        pairwise[side] = groups.index[pairwise[side]]
    terms = model.terms[~model.terms["is_reference"]]
    of_groups = terms["variable"] == groupby
    counts = len(groups), groups["events"].sum(), groups["size"].sum()
    return SurvivalResult(
        p_value,
        statistic,
        groups,
        pairwise,
        terms[of_groups].set_index("level").rename_axis(groupby)[["reference", *RATIO_COLUMNS]],
        data.n_left_out,
        data.exploratory,
        covariates=terms.loc[~of_groups, ["variable", "level", "reference", *RATIO_COLUMNS]].reset_index(drop=True),
        cox_p_value=model.p_value,
        proportional_hazards=model.proportional_hazards,
        notes=[
            wording.headline(p_value, *counts, stratified=bool(data.keys["strata"])),
            f"{data.endpoint} ({data.unit})",
            wording.cox_headline(model),
            *data.notes(),
            *broken,
            *incomplete,
            *wording.cox_cautions(model),
        ],
    )


def _medians(data: GroupedSurvival) -> pd.DataFrame:
    groups = data.by_group()
    rows = [(len(group.times), group.events.sum(), *kaplan_meier(group).median()) for group in groups.values()]
    return pd.DataFrame(rows, list(groups), ["size", "events", "median", "median_lower", "median_upper"])
