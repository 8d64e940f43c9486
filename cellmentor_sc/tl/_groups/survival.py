"""Survival statistics for the groups of any `obs` column."""

from __future__ import annotations

from collections.abc import Sequence

from anndata import AnnData

from ..._clinical.adata.covariates import Reference
from ..._clinical.adata.survival import SurvivalResult, analyse_survival
from ..._clinical.adata.survival_columns import read_grouped_survival
from ..._clinical.survival.coding import EventValue
from ..._data.variables import Keys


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
    times: float | Sequence[float] | None = None,
    reference: Reference = None,
    key: str | None = None,
) -> SurvivalResult:
    """Compare survival between groups: log-rank tests, medians, and Cox hazard ratios adjusted for covariates.

    `time_key`, `event_key`, `event_value` and `patient_key` default to those given to :func:`vis_split`. Rows with a
    missing or negative time, or with no status, group or patient, are left out with a warning that counts them. Rows
    that :func:`apply_tree` marked as outside the tree whose leaves are tested are left out and counted too.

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
        The value, or list of values, that means an event. Any other coding, such as 1 and 2, needs it, and so does a
        flag whose name may mean the opposite, such as `CNSR` or `alive`.
    patient_key
        The column of `obs` that names the patient, who then counts once. By default, a column with a name such as
        `PATIENT_ID` or `donor`, if its values repeat. Cells with CellMentor factors need it.
    covariates
        Columns of `obs` to adjust the hazard ratios for, such as age and stage, or types whose shares
        :func:`deconvolve` measured. Patients with a missing value in one are left out of the Cox model alone.
    strata
        Columns of `obs`, such as the hospital. The tests and the Cox model then compare patients only within a stratum.
    entry_key
        The column of `obs` with the time at which each patient joined the study, if that was after time 0.
    max_time
        The end of follow-up, in the unit of the times. Patients who are followed for longer are censored there.
    times
        Times at which to give each group's survival, in `survival_at`: `[36, 60]` for three and five years in months.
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
    return analyse_survival(adata, data, covariates, reference, times)
