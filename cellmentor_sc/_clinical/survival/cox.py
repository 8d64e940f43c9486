"""The Cox model: which hazard ratios exist, their estimates, and the test of proportional hazards."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtrc, ndtri

from ..._messages import counted, quoted
from ..differences import adjusted
from .partial_likelihood import PartialLikelihood
from .risk_sets import FollowUp, RiskSets, comparable_pairs, misordered_pairs

RATIO_COLUMNS = ["hazard_ratio", "lower", "upper", "p_value"]
MOST_TERMS = 200
# Of a coefficient for one standard deviation. It is about 1 / sqrt(events) in a sound model.
_LARGEST_ERROR = 10
_ROUNDING = 1e-6


@dataclass(frozen=True)
class CoxModel:
    """A fitted model, with NaN for what does not exist.

    `terms` has a row for each level of a variable, and one for a number, whose `level` is its unit or empty.
    `p_value` is of the Wald test of the first variable, and `added_value` sets the model beside the one without it.
    """

    terms: pd.DataFrame
    proportional_hazards: pd.DataFrame
    proportional_hazards_by_variable: pd.DataFrame
    added_value: pd.Series
    p_value: float
    n_patients: int
    n_events: int


def cox_model(
    follow_up: FollowUp, variables: pd.DataFrame, references: Mapping[str, str], units: Mapping[str, str]
) -> CoxModel:
    """Fit the groups in the first column, adjusted for the others.

    `references` has a level of each categorical variable, and `units` words the unit of some of the numbers.
    """
    parts = [_terms(variables[name], follow_up.events, references, units.get(name, "")) for name in variables]
    terms = pd.concat(parts, ignore_index=True)
    n_patients, n_events = len(variables), int(follow_up.events.sum())
    if variables.shape[1] > 1:
        _check_size(len(terms) - len(references), n_events)

    fit = _Fit(follow_up, variables, terms, references)
    _check_collinearity(fit.design, fit.names)
    _check_bounded(fit)
    terms[RATIO_COLUMNS] = fit.ratios().loc[fit.reported].reindex(terms.index)
    by_term, by_variable = _proportional_hazards(fit, terms)
    of_groups = (fit.names == variables.columns[0]).to_numpy()
    p_value = _chi_squared(fit.maximum.coefficients, fit.maximum.covariance, of_groups)[2]
    without = _Fit(follow_up, variables.iloc[:, 1:], terms[terms["variable"] != variables.columns[0]], references)
    added_value = _added_value(fit, without, variables.iloc[:, 0], comparable_pairs(RiskSets(follow_up)))
    return CoxModel(terms, by_term, by_variable, added_value, p_value, n_patients, n_events)


class _Fit:
    """The maximum for those terms that can be fitted, on the patients who are ever compared with an event."""

    def __init__(
        self, follow_up: FollowUp, variables: pd.DataFrame, terms: pd.DataFrame, references: Mapping[str, str]
    ) -> None:
        follow_up, components = _separate(follow_up, variables[[name for name in variables if name in references]])
        self.follow_up, sets = follow_up, RiskSets(follow_up)
        compared = sets.first < sets.stop
        self.sets, strata = RiskSets(follow_up[compared]), follow_up.strata[compared]
        design, self.reported = _design(terms, variables[compared], components, strata)
        self.names, self.spreads = terms["variable"].loc[design.columns], design.std().to_numpy()
        self.design = (design - design.groupby(strata).transform("mean")).to_numpy(dtype=float) / self.spreads
        self.likelihood = PartialLikelihood(self.sets, self.design)
        self.maximum = self.likelihood.maximum()

    def ratios(self) -> pd.DataFrame:
        """Return the ratio for one unit of each term, with Wald's interval and test."""
        logs, errors = self.maximum.coefficients, np.sqrt(self.maximum.covariance.diagonal())
        with np.errstate(over="ignore"):
            ratios = np.exp((logs + np.outer(ndtri([0.5, 0.025, 0.975]), errors)) / self.spreads)
        return pd.DataFrame(np.vstack([ratios, chdtrc(1, (logs / errors) ** 2)]).T, self.names.index, RATIO_COLUMNS)

    def concordance(self, n_pairs: float) -> float:
        """Return the share of pairs that the model puts in order. Those that `_separate` has parted all are."""
        # Unlike a matrix product, this gives equal rows equal scores.
        scores = (self.design * self.maximum.coefficients).sum(axis=1)
        return 1 - misordered_pairs(self.sets, scores) / n_pairs if n_pairs else np.nan


def _terms(values: pd.Series, events: np.ndarray, references: Mapping[str, str], unit: str) -> pd.DataFrame:
    levels = values if values.name in references else pd.Categorical([unit] * len(values))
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
    return pd.DataFrame(columns, range(len(strata)), dtype=float), reported


def _check_collinearity(centred: np.ndarray, names: pd.Series) -> None:
    if names.nunique() < 2:
        return
    triangle: Any = np.linalg.qr(centred / np.linalg.norm(centred, axis=0), mode="r")
    if len(redundant := np.flatnonzero(np.abs(triangle.diagonal()) < _ROUNDING)):
        last = redundant[0]
        weights = np.linalg.solve(triangle[:last, :last], triangle[:last, last])
        others = [name for name in names[:last][np.abs(weights) > _ROUNDING].unique() if name != names.iloc[last]]
        raise ValueError(
            f"The covariate {names.iloc[last]!r}, or one of its levels, follows exactly from {quoted(others)} "
            "(collinearity), so their effects cannot be told apart. Leave one out, or merge the levels that coincide."
        )


def _check_bounded(fit: _Fit) -> None:
    sizes, errors = np.abs(fit.maximum.coefficients), np.sqrt(fit.maximum.covariance.diagonal())
    unbounded = ~(errors < _LARGEST_ERROR) if fit.maximum.converged else sizes >= sizes.max() / 2
    if unbounded.any():
        raise ValueError(
            f"The Cox model has no finite estimate for {quoted(fit.names[unbounded].unique())}: they foretell the "
            "order of the events (separation), or almost follow from each other. Pass fewer `covariates`, or merge "
            "rare levels. A covariate must be known when follow-up starts."
        )


def _chi_squared(values: np.ndarray, covariance: np.ndarray, chosen: np.ndarray) -> tuple[float, int, float]:
    """Test that the `chosen` values are all zero: the statistic, the degrees of freedom and the p-value."""
    values, covariance = values[chosen], covariance[np.ix_(chosen, chosen)]
    if not len(values) or np.linalg.eigvalsh(covariance)[0] < _ROUNDING**2:
        return np.nan, len(values), np.nan
    statistic = float(values @ np.linalg.solve(covariance, values))
    return statistic, len(values), float(chdtrc(len(values), statistic))


def _proportional_hazards(fit: _Fit, terms: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Test for a trend with the rank of time: in each ratio, and in those of each variable and of all."""
    ranks = pd.Series(fit.follow_up.times).rank().to_numpy()[fit.follow_up.events]
    score, covariance = fit.likelihood.trend(fit.maximum, ranks) if len(fit.names) else (np.empty(0), np.empty((0, 0)))

    def tests(chosen: Mapping[Any, Any]) -> pd.DataFrame:
        rows = [_chi_squared(score, covariance, np.asarray(mask)) for mask in chosen.values()]
        table = pd.DataFrame(rows, list(chosen), ["statistic", "df", "p_value"], dtype=float).astype({"df": int})
        return table.assign(p_adjusted=adjusted(table["p_value"].to_numpy()))

    by_term = tests({row: fit.names.index == row for row in fit.reported}).drop(columns="df")
    by_variable = tests({name: fit.names == name for name in fit.names.unique()})
    if len(by_variable):
        by_variable = pd.concat([by_variable, tests({"GLOBAL": np.ones(len(score), dtype=bool)})])
    by_term = terms.loc[fit.reported, ["variable", "level"]].join(by_term)
    return by_term.reset_index(drop=True), by_variable.rename_axis("variable")


def _added_value(fit: _Fit, without: _Fit, groups: pd.Series, n_pairs: float) -> pd.Series:
    """Test the groups by the ratio of the likelihoods. Only groups that meet in a risk set are a degree of freedom."""
    at_risk, events = RiskSets(without.follow_up).counts(groups.cat.codes.to_numpy(), len(groups.cat.categories))
    df = events.shape[1] - connected_components(events.T @ at_risk > 0, connection="weak")[0]
    statistic = max(2 * (fit.maximum.log_likelihood - without.maximum.log_likelihood), 0) if df else np.nan
    concordances = {"concordance_without": without.concordance(n_pairs), "concordance_with": fit.concordance(n_pairs)}
    return pd.Series({"statistic": statistic, "df": df, "p_value": chdtrc(df, statistic), **concordances})
