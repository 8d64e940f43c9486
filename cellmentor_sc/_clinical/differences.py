"""Tests of one variable against the groups, with effect sizes that do not depend on the unit, and their adjustment."""

from dataclasses import dataclass

import numpy as np
from scipy.special import comb

_MOST_ARRANGEMENTS = 1000
_LEAST_EXPECTED = 5
_RANDOM_TABLES = (10, 1000)
LEVEL = 0.05


@dataclass(frozen=True)
class Difference:
    """What a test found. There is no test where fewer than two groups, or two values, are left to compare."""

    test: str = "none"
    effect: str = "none"
    effect_size: float = np.nan
    p_value: float = np.nan


def between_samples(samples: list[np.ndarray]) -> Difference:
    """Compare the numbers of independent groups. With two, a positive effect means that the second is higher."""
    from scipy import stats

    n_values, n_different = sum(map(len, samples)), len(np.unique(np.concatenate(samples)))
    if len(samples) < 2 or n_different < 2:
        return Difference()
    if len(samples) > 2:
        test = stats.kruskal(*samples)
        return Difference("Kruskal-Wallis", "epsilon squared", test.statistic / (n_values - 1), test.pvalue)
    first, second = samples
    if min(len(first), len(second)) < 2:
        # Its rank is all that a lone value has, and scipy permutes no sample of one.
        lone, values = min(samples, key=len)[0], np.concatenate(samples)
        p_value = min(1, 2 * min(np.mean(values <= lone), np.mean(values >= lone)))
        return Difference("Mann-Whitney", "rank-biserial", np.sign(second[:, None] - first).mean(), p_value)
    # With ties, scipy's default is a normal approximation, which is too bold for a handful of values.
    enumerate_all = n_different < n_values and comb(n_values, len(first)) <= _MOST_ARRANGEMENTS
    method = stats.PermutationMethod(n_resamples=_MOST_ARRANGEMENTS) if enumerate_all else "auto"
    test = stats.mannwhitneyu(second, first, method=method)
    return Difference("Mann-Whitney", "rank-biserial", 2 * test.statistic / len(first) / len(second) - 1, test.pvalue)


def within_patients(values: np.ndarray) -> Difference:
    """Compare the columns of patients x groups, with each patient as their own control."""
    from scipy import stats

    if values.shape[1] < 2 or np.count_nonzero(np.ptp(values, axis=1)) < 2:
        return Difference()
    if values.shape[1] > 2:
        test = stats.friedmanchisquare(*values.T)
        return Difference("Friedman", "Kendall's W", test.statistic / (values.size - len(values)), test.pvalue)
    changes = values[:, 1] - values[:, 0]
    changes = changes[changes != 0]
    effect = np.average(np.sign(changes), weights=stats.rankdata(np.abs(changes)))
    return Difference("Wilcoxon signed-rank", "rank-biserial", effect, stats.wilcoxon(changes).pvalue)


def between_counts(counts: np.ndarray, seed: int) -> Difference:
    """Compare the columns of a table of levels x groups."""
    from scipy import stats

    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return Difference()
    effect = "Cramér's V", stats.contingency.association(counts)
    if counts.shape == (2, 2):
        return Difference("Fisher's exact", *effect, stats.fisher_exact(counts).pvalue)
    test = stats.chi2_contingency(counts)
    if (expected := test.expected_freq).min() >= _LEAST_EXPECTED:
        return Difference("chi-squared", *effect, test.pvalue)
    tables, n_as_extreme = stats.random_table(counts.sum(axis=1), counts.sum(axis=0), seed=seed), 0
    for _ in range(_RANDOM_TABLES[0]):
        statistics = ((tables.rvs(_RANDOM_TABLES[1]) - expected) ** 2 / expected).sum(axis=(1, 2))
        n_as_extreme += int((statistics >= test.statistic * (1 - 1e-9)).sum())
    return Difference("chi-squared, simulated", *effect, (n_as_extreme + 1) / (np.prod(_RANDOM_TABLES) + 1))


def adjusted(p_values: np.ndarray) -> np.ndarray:
    """Adjust by Benjamini and Hochberg's method. A test that does not exist stays NaN, and does not count."""
    from scipy.stats import false_discovery_control

    result, exists = np.full(len(p_values), np.nan), ~np.isnan(p_values)
    result[exists] = false_discovery_control(p_values[exists])
    return result
