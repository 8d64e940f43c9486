"""From `obs` to a Cox model: the covariates of each patient, their reference levels, and who lacks one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._data.obs import group_name
from ..._data.variables import Keys, key_list
from ..._messages import counted, quoted
from ..survival.cox import CoxModel, cox_model
from .columns import read_shares, variable_to_test
from .survival_columns import GroupedSurvival

Reference: TypeAlias = str | Mapping[str, str] | None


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
