"""Every survival statistic of some groups, in one result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._data.obs import Keys, group_name, key_list
from ..._messages import counted, number_text, quoted
from ..survival import wording
from ..survival.cox import RATIO_COLUMNS, CoxModel, cox_model
from ..survival.curves import kaplan_meier, median_follow_up
from ..survival.log_rank import log_rank, pairwise_log_rank
from .columns import outside_note, read_shares, report, variable_to_test
from .survival_columns import GroupedSurvival

Reference: TypeAlias = str | Mapping[str, str] | None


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
        The rows with no valid time, status, group, stratum, entry or patient, and those that are outside the tree.
    exploratory
        Whether the groups are the leaves of a tree that was drawn on these rows.
    covariates
        The same for each covariate's `variable` and `level`. A number has no level, and its ratio is for one unit.
        A share's `level` says for how many percentage points its ratio is.
    cox_p_value
        Of the Cox model's Wald test over all groups: whether they differ once `covariates` are allowed for.
    proportional_hazards
        For each hazard ratio, by `variable` and `level`: the `statistic`, `p_value` and `p_adjusted` of the test that
        it stays the same over time.
    notes
        The tests in words, the endpoint, and every caution that applies. They head the printed result.
    proportional_hazards_by_variable
        The same test for all the ratios of each variable, with its `df`. The last row, `"GLOBAL"`, tests the model.
    added_value
        What the groups add to `covariates`: the `statistic`, `df` and `p_value` of the likelihood-ratio test, and
        Harrell's `concordance_without` and `concordance_with` them.
    survival_at
        For each `group` and each `time` of `times`: the patients `at_risk`, and `survival`, `lower` and `upper`.
    median_follow_up
        Of all patients, by the reverse Kaplan-Meier method.
    n_outside
        The rows among `n_left_out` that :func:`apply_tree` marked as outside the tree.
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
    proportional_hazards_by_variable: pd.DataFrame
    added_value: pd.Series
    survival_at: pd.DataFrame
    median_follow_up: float
    n_outside: int

    def __repr__(self) -> str:
        lines = list(self.notes)
        names = "groups survival_at hazard_ratios covariates proportional_hazards_by_variable pairwise"
        for name in names.split():
            if len(table := getattr(self, name)):
                text = table.to_string(
                    float_format=lambda value: number_text(value, 4),
                    index=table.index.name is not None,
                    index_names=False,
                    max_rows=30,
                )
                lines += ["", f".{name}", text]
        return "\n".join(lines)


def analyse_survival(
    adata: AnnData, data: GroupedSurvival, covariates: Keys, reference: Reference, times: float | Sequence[float] | None
) -> SurvivalResult:
    """Test and describe the patients that were read from `adata`, and warn of those who are left out."""
    groupby, follow_up = str(data.groups.name), median_follow_up(data.follow_up)
    groups, survival_at = _describe_curves(data, _checked_times(times))
    model, incomplete = adjusted_model(adata, data, covariates, reference)
    broken = data.broken_curves()
    report(data.losses() + broken + incomplete, outside_note(data.n_outside))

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
        proportional_hazards_by_variable=model.proportional_hazards_by_variable,
        added_value=model.added_value,
        survival_at=survival_at,
        median_follow_up=follow_up,
        n_outside=data.n_outside,
        notes=[
            wording.headline(p_value, *counts, stratified=bool(data.keys["strata"])),
            f"{data.endpoint} ({data.unit})",
            wording.cox_headline(model),
            *wording.validation(model, follow_up),
            *data.notes(),
            *broken,
            *wording.median_cautions(groups["median"], data.by_group()),
            *incomplete,
            *wording.cox_cautions(model),
        ],
    )


def _checked_times(times: float | Sequence[float] | None) -> np.ndarray:
    given = np.ravel([] if times is None else times)
    if given.dtype.kind not in "iuf" or not (given >= 0).all():
        raise ValueError(f"`times={times!r}` must be numbers of 0 or more, in the unit of the times, such as [36, 60].")
    return given.astype(float)


def _describe_curves(data: GroupedSurvival, times: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each group's median, and its survival at some times."""
    groups, medians, points = data.by_group(), [], []
    for name, group in groups.items():
        curve = kaplan_meier(group)
        medians.append((len(group.times), group.events.sum(), *curve.median()))
        values = dict(zip(["survival", "lower", "upper"], curve.at(times), strict=True))
        points.append(pd.DataFrame({"group": name, "time": times, "at_risk": group.n_at_risk(times), **values}))
    table = pd.DataFrame(medians, list(groups), ["size", "events", "median", "median_lower", "median_upper"])
    return table.rename_axis(data.groups.name), pd.concat(points, ignore_index=True)


def adjusted_model(
    adata: AnnData, data: GroupedSurvival, covariates: Keys, reference: Reference
) -> tuple[CoxModel, list[str]]:
    """Fit the patients who have every covariate, and return the model with what must be said of the others."""
    groupby = str(data.groups.name)
    keys, shares = read_shares(adata, key_list(covariates, "covariates"))
    variables = pd.concat([data.groups, *(_covariate(adata, data, key, shares) for key in keys)], axis=1)
    complete = variables.notna().all(axis=1).to_numpy()
    incomplete = quoted(variables.columns[variables.isna().any()])
    if not complete.any():
        raise ValueError(f"No patient has all `covariates`: values are missing in {incomplete}. Pass fewer of them.")
    variables, follow_up = variables[complete], data.follow_up[complete]
    points = _percentage_points(variables[list(shares)])
    variables = variables.assign(**{name: 100 * variables[name] / points[name] for name in shares})

    categorical = [name for name in variables if variables[name].dtype == "category"]
    named = dict(reference) if isinstance(reference, Mapping) else {groupby: reference}
    if unknown := set(named) - set(categorical):
        raise ValueError(f"`reference` names {quoted(unknown)}. Only these have levels: {quoted(categorical, 12)}.")
    references = {
        name: _reference(variables[name], follow_up.events, named.get(name), by_order=name != groupby)
        for name in categorical
    }
    lost = (
        f"{counted(int((~complete).sum()), 'patient')} left out of the Cox model for a missing value in {incomplete}."
    )
    units = {name: f"per {counted(step, 'percentage point')}" for name, step in points.items()}
    return cox_model(follow_up, variables, references, units), [] if complete.all() else [lost]


def _percentage_points(shares: pd.DataFrame) -> dict[str, int]:
    """Choose the step that a share's ratio is for: 10 points, or 1 if nine in ten patients are closer than that."""
    # Shares may be stored in single precision.
    if np.allclose(shares.sum(axis=1), 1, atol=1e-4):
        raise ValueError(
            f"The shares of {quoted(shares.columns)} add up to 1, so any one follows from the others (collinearity). "
            "Leave a common type out of `covariates`: each ratio is then for more of its type in place of that one."
        )
    return {name: 10 if np.ptp(values.quantile([0.05, 0.95])) >= 0.1 else 1 for name, values in shares.items()}


def _covariate(adata: AnnData, data: GroupedSurvival, key: str, shares: Mapping[str, pd.Series]) -> pd.Series:
    roles = {"groupby": data.groups.name} | {name: data.keys[name] for name in ("time_key", "event_key")}
    for role, taken in [*roles.items(), *(("strata", name) for name in data.keys["strata"])]:
        if key == taken:
            raise ValueError(f"{key!r} is in both `covariates` and `{role}`. Take it out of `covariates`.")
    values, patients = shares[key] if key in shares else variable_to_test(adata, key, "covariates"), data.patients
    patients.check_one_value(values, key)
    values = values.groupby(patients.codes).first()[patients.codes[data.rows]].reset_index(drop=True)
    return values.cat.remove_unused_categories() if values.dtype == "category" else values


def _reference(values: pd.Series, events: np.ndarray, named: str | None, *, by_order: bool) -> str:
    """Return the named level, or one with an event: the lowest of ordered levels, or else the largest."""
    counts = pd.Series(events, values.index).groupby(values, observed=True).agg(["size", "any"])
    if named is None:
        return counts["any" if by_order and values.cat.ordered else "size"].mul(counts["any"]).astype(int).idxmax()
    for name in (str(named), group_name(named)):
        if name in counts.index:
            return str(name)
    raise ValueError(
        f"`reference={named!r}` is not a level of {values.name!r} with survival data. "
        f"Pass one of {quoted(counts.index, 12)}."
    )
