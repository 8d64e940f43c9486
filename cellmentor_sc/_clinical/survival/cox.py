"""The Cox model: which hazard ratios exist, their estimates, and the test of proportional hazards."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import LinAlgWarning
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtrc

from ..._messages import counted, quoted
from ..._numbers import adjusted
from .partial_likelihood import PartialLikelihood
from .risk_sets import FollowUp, RiskSets

RATIO_COLUMNS = ["hazard_ratio", "lower", "upper", "p_value"]
MOST_TERMS = 200
# Of a coefficient for one standard deviation. It is about 1 / sqrt(events) in a sound model.
_LARGEST_ERROR = 10
_ROUNDING = 1e-6


@dataclass(frozen=True)
class CoxModel:
    """A fitted model, with NaN for what does not exist.

    `terms` has a row for each level of a variable, and one with an empty `level` for a number. `p_value` is that of
    the Wald test of the first variable, over all its levels.
    """

    terms: pd.DataFrame
    proportional_hazards: pd.DataFrame
    p_value: float
    n_patients: int
    n_events: int


def cox_model(follow_up: FollowUp, variables: pd.DataFrame, references: Mapping[str, str]) -> CoxModel:
    """Fit the groups in the first column, adjusted for the others. `references` has a level of each categorical one."""
    terms = pd.concat([_terms(variables[name], follow_up.events, references) for name in variables], ignore_index=True)
    n_patients, n_events = len(variables), int(follow_up.events.sum())
    if variables.shape[1] > 1:
        _check_size(len(terms) - len(references), n_events)

    follow_up, components = _separate(follow_up, variables[list(references)])
    sets = RiskSets(follow_up)
    compared = sets.first < sets.stop
    follow_up, variables = follow_up[compared], variables[compared]
    design, reported = _design(terms, variables, components, follow_up.strata)
    terms[RATIO_COLUMNS] = np.nan
    tests = terms.loc[reported, ["variable", "level"]].assign(statistic=np.nan, p_value=np.nan, p_adjusted=np.nan)
    if not reported:
        return CoxModel(terms, tests, np.nan, n_patients, n_events)

    names = terms["variable"][design.columns]
    _check_collinearity(design, follow_up.strata, names)
    spreads = design.std()
    fit = _Fit(follow_up, (design - design.mean()) / spreads, names)
    terms.loc[reported, RATIO_COLUMNS] = fit.ratios(spreads).loc[reported]
    tests[["statistic", "p_value"]] = fit.proportional_hazards().loc[reported]
    tests["p_adjusted"] = adjusted(tests["p_value"].to_numpy())
    p_value = fit.wald_test((names == variables.columns[0]).to_numpy())
    return CoxModel(terms, tests.reset_index(drop=True), p_value, n_patients, n_events)


def _terms(values: pd.Series, events: np.ndarray, references: Mapping[str, str]) -> pd.DataFrame:
    levels = values if values.name in references else pd.Categorical([""] * len(values))
    counts = pd.Series(events, values.index).groupby(levels, observed=False).agg(["size", "sum"])
    return pd.DataFrame(
        {
            "variable": values.name,
            "level": list(counts.index),
            "reference": references.get(values.name, ""),
            "is_reference": [level == references.get(values.name) for level in counts.index],
            "size": counts["size"].to_numpy(),
            "events": counts["sum"].to_numpy(),
        }
    )


def _check_size(n_terms: int, n_events: int) -> None:
    if n_terms > min(n_events, MOST_TERMS):
        raise ValueError(
            f"The groups and `covariates` need {counted(n_terms, 'hazard ratio')}, from {counted(n_events, 'event')}. "
            f"A Cox model needs about ten events for each, and takes at most {MOST_TERMS}. Pass fewer `covariates`, "
            "merge rare levels, or move a covariate to `strata`."
        )


def _separate(follow_up: FollowUp, variables: pd.DataFrame) -> tuple[FollowUp, dict[str, pd.Series]]:
    """Find the levels that have finite ratios to each other, and put each such set of levels in strata of its own.

    An event in one level while another is at risk bounds their ratio on one side. It takes a chain of such bounds
    in each direction, so these are strongly connected components. As the ratios between components go to zero or
    infinity, the likelihood becomes the stratified one, and the other estimates stay as they should be.
    """
    while True:
        n_strata, components = len(np.unique(follow_up.strata)), {}
        for name, values in variables.items():
            codes, levels = values.cat.codes.to_numpy(), values.cat.categories
            at_risk, events = RiskSets(follow_up).counts(codes, len(levels))
            labels = connected_components(events.T @ at_risk > 0, connection="strong")[1]
            components[name] = pd.Series(labels, levels)
            follow_up = replace(follow_up, strata=pd.factorize(follow_up.strata * len(levels) + labels[codes])[0])
        if len(np.unique(follow_up.strata)) == n_strata:
            return follow_up, components


def _design(
    terms: pd.DataFrame, variables: pd.DataFrame, components: Mapping[str, pd.Series], strata: np.ndarray
) -> tuple[pd.DataFrame, list[int]]:
    """Return a column for each term that can be fitted, under its row number, and those that are worth reporting."""
    columns, reported = {}, []
    for row, name, level, reference in terms[["variable", "level", "reference"]].itertuples():
        values = variables[name]
        if name not in components:
            if (values.groupby(strata).nunique() > 1).any():
                columns[row] = values.to_numpy()
                reported.append(row)
            continue
        peers = components[name].index[components[name] == components[name][level]]
        if level != (reference if reference in peers else peers[0]):
            columns[row] = (values == level).to_numpy()
            reported += [row] if reference in peers else []
    return pd.DataFrame(columns, dtype=float), reported


def _check_collinearity(design: pd.DataFrame, strata: np.ndarray, names: pd.Series) -> None:
    if names.nunique() == 1:
        return
    centred = (design - design.groupby(strata).transform("mean")).to_numpy()
    triangle: Any = np.linalg.qr(centred / np.linalg.norm(centred, axis=0), mode="r")
    if len(redundant := np.flatnonzero(np.abs(triangle.diagonal()) < _ROUNDING)):
        last = redundant[0]
        weights = np.linalg.solve(triangle[:last, :last], triangle[:last, last])
        others = [name for name in names[:last][np.abs(weights) > _ROUNDING].unique() if name != names.iloc[last]]
        raise ValueError(
            f"The covariate {names.iloc[last]!r}, or one of its levels, follows exactly from {quoted(others)} "
            "(collinearity), so their effects cannot be told apart. Leave one out, or merge the levels that coincide."
        )


class _Fit:
    """lifelines' fit to a standardised design."""

    def __init__(self, follow_up: FollowUp, design: pd.DataFrame, names: Sequence[str]) -> None:
        from lifelines import CoxPHFitter
        from lifelines.exceptions import ConvergenceError, ConvergenceWarning

        sets = RiskSets(follow_up)
        self._follow_up, self._terms = follow_up, design.columns
        self._likelihood = PartialLikelihood(sets, design.to_numpy())
        entries, times = sets.ranks_in_stratum()
        frame = design.rename(columns=str).assign(time=times, event=follow_up.events)
        options: dict[str, Any] = {}
        if entries.any():
            frame["entry"], options["entry_col"] = entries, "entry"
        if np.ptp(follow_up.strata):
            frame["stratum"], options["strata"] = follow_up.strata, "stratum"

        with warnings.catch_warnings(), np.errstate(all="ignore"):
            # lifelines guesses from each column that its ratio may be infinite. The standard errors tell.
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.simplefilter("ignore", LinAlgWarning)
            warnings.filterwarnings("error", "Newton-Raphson failed", ConvergenceWarning)
            start = self._likelihood.maximum()
            try:
                self._fit = CoxPHFitter().fit(frame, "time", "event", initial_point=start.copy(), **options)
                unbounded = ~(self._fit.standard_errors_.to_numpy() < _LARGEST_ERROR)
            except (ConvergenceError, ConvergenceWarning, ValueError):
                unbounded = ~(np.abs(start) < np.abs(start).max() / 2)
        if unbounded.any():
            raise ValueError(
                f"The Cox model has no finite estimate for {quoted(pd.unique(np.asarray(names)[unbounded]))}: they "
                "foretell the order of the events (separation), or almost follow from each other. Pass fewer "
                "`covariates`, or merge rare levels. A covariate must be known when follow-up starts."
            )

    def ratios(self, spreads: pd.Series) -> pd.DataFrame:
        """Return the ratio for one unit of each term, before it was divided by its spread."""
        logs = np.column_stack([self._fit.params_, self._fit.confidence_intervals_]) / spreads.to_numpy()[:, None]
        with np.errstate(over="ignore"):
            return pd.DataFrame(np.column_stack([np.exp(logs), self._fit.summary["p"]]), self._terms, RATIO_COLUMNS)

    def wald_test(self, chosen: np.ndarray) -> float:
        """Return the p-value for all `chosen` coefficients being zero."""
        if not chosen.any():
            return np.nan
        coefficients = self._fit.params_.to_numpy()[chosen]
        covariance = self._fit.variance_matrix_.to_numpy()[np.ix_(chosen, chosen)]
        return float(chdtrc(chosen.sum(), coefficients @ np.linalg.solve(covariance, coefficients)))

    def proportional_hazards(self) -> pd.DataFrame:
        """Test each term's scaled Schoenfeld residuals for a trend with the rank of the event's time."""
        from lifelines.statistics import proportional_hazard_test

        fit, follow_up = self._fit, self._follow_up
        rows = np.flatnonzero(follow_up.events)
        ranks = pd.Series(follow_up.times[rows], rows).rank()
        if ranks.nunique() < 3:
            return pd.DataFrame(np.nan, self._terms, ["statistic", "p_value"])
        residuals = self._likelihood.schoenfeld_residuals(fit.params_.to_numpy())
        scaled = pd.DataFrame(len(rows) * residuals @ fit.variance_matrix_.to_numpy(), rows)
        # lifelines' own "rank" counts through one stratum after the other, and gives tied times different ranks.
        test = proportional_hazard_test(
            fit,
            None,
            time_transform=lambda times, *_: ranks.reindex(times.index),
            precomputed_residuals=scaled.loc[fit.event_observed.index[fit.event_observed]],
        )
        return pd.DataFrame({"statistic": np.asarray(test.test_statistic), "p_value": test.p_value}, self._terms)
