"""The mix of the first cohort's groups in a cohort whose every gene has an unknown offset and gain.

Such a platform hides each gene's level, but not how the genes vary together, and that differs from mix to mix.
The groups are Gaussians with one covariance, and offsets, gains and shares are fitted by expectation-maximisation.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import logsumexp, rel_entr

from ..rows import Rows
from .groups import Groups

_MOST_MARKERS = 400
_PATTERNS = 5
# Without a floor, two genes of one amplicon would outweigh all the others.
_LEAST_NOISE = 0.1
_ITERATIONS = 30
# Likelihoods are measured in shares of the first cohort's dependence, since what the model misses grows with that.
# Along a continuum the data say little, and this pull keeps the shares there as they were.
_PULL = 0.01
# What the best mix of a random sample gains on the first cohort's mix: by the model's faults, and by chance in one row.
_HEAD_START, _HEAD_START_OF_ONE_ROW = 0.003, 0.5
# A mix this near to the best one is as likely, and must give this share of the rows the same leaves.
_LEAD, _SAME_ANSWER = 0.013, 0.8
# An estimate errs in the log of a leaf's size by up to this, and by more where the model fits less. So small a change
# is not made, but by half in up to so many rows, which stray as far from their population by chance.
_OWN_ERROR, _ROWS_THAT_STRAY = 0.25, 100
# On other platforms, cohorts of the same cancer reach 0.93 or more, and those of another 0.88 or less. A single
# subtype may reach only the second figure, which is enough where a clinical column vouches for it.
_RESEMBLANCE, _RESEMBLANCE_OF_A_PART = 0.9, 0.7


@dataclass(frozen=True)
class Mixture:
    """The groups on the standardised `markers`, with the covariance `patterns @ patterns.T + diag(noise)`."""

    markers: np.ndarray
    means: np.ndarray
    patterns: np.ndarray
    noise: np.ndarray

    def keep(self, chosen: np.ndarray) -> Mixture:
        return Mixture(self.markers[chosen], self.means[:, chosen], self.patterns[chosen], self.noise[chosen])

    def covariance(self, shares: np.ndarray) -> np.ndarray:
        """Return the covariance of a cohort with the groups in these shares."""
        apart = self.means - shares @ self.means
        return apart.T * shares @ apart + self.patterns @ self.patterns.T + np.diag(self.noise)

    def dependence(self, shares: np.ndarray) -> float:
        """Return what a row's log-likelihood gains by the correlations of the markers: the scale of all evidence."""
        covariance = self.covariance(shares)
        return float(np.log(np.diag(covariance)).sum() - np.linalg.slogdet(covariance)[1]) / 2


def standardised(values: np.ndarray) -> np.ndarray:
    """Return rows x features with a mean of 0 and a variance of 1, after a log if most features are skewed."""

    def z_scores(values: np.ndarray) -> np.ndarray:
        return (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-9)

    scores = z_scores(np.clip(values, *np.quantile(values, [0.005, 0.995], axis=0)))
    # The z-scores of linear values, say. Ranks would also close the gaps between subtypes, the best evidence of a mix.
    if np.median(np.abs(np.mean(scores**3, axis=0))) > 1:
        above = scores - scores.min(axis=0)
        return z_scores(np.log(above + np.maximum(np.median(above, axis=0), 0.01) / 20))
    return scores


def fit_mixture(sample: Rows, labels: np.ndarray, groups: Groups) -> Mixture | None:
    """Model the features that best tell the groups apart, best first. One group needs no model."""
    n_groups, shares, levels = len(groups.shares), groups.shares, groups.means
    between = shares @ (levels - shares @ levels) ** 2
    markers = np.argsort(-between, kind="stable")[: min(_MOST_MARKERS, np.count_nonzero(between > 1e-9))]
    if len(markers) < 2:
        return None
    values = standardised(sample.columns(sample.everyone, markers, float))
    means = np.array([values[labels == group].mean(axis=0) for group in range(n_groups)])
    within = (values - means[labels]) / np.sqrt(len(values) - n_groups)
    count = max(1, min(_PATTERNS, len(markers) // 4))
    squares, axes = np.linalg.eigh(within.T @ within)
    patterns = axes[:, -count:] * np.sqrt(np.maximum(squares[-count:], 0))
    noise = np.maximum(np.sum(within**2, axis=0) - np.sum(patterns**2, axis=1), _LEAST_NOISE)
    return Mixture(markers, means, patterns, noise).keep(np.argsort(-(shares @ means**2), kind="stable"))


def fit_shares(
    values: np.ndarray, mixture: Mixture, starts: np.ndarray, prior: np.ndarray, pulls: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit standardised values as `offset + gain * value` of a mix, from all `starts` at once (the first axis).

    Each fit's shares are drawn to the `prior` by its pull. Return the shares of the rows, and a row's mean
    log-likelihood above that of independent genes.
    """
    means, patterns, n_rows, count = mixture.means, mixture.patterns, len(values), mixture.patterns.shape[1]
    shares, free = starts, 1 / (1 + pulls[:, None])
    offset, gain = starts @ means, np.sqrt([np.diag(mixture.covariance(start)) for start in starts])
    least = np.maximum(mixture.noise, _LEAST_NOISE)
    noise, loadings = np.tile(least, (len(starts), 1)), np.vstack([patterns.T, means])
    for _ in range(_ITERATIONS):
        # Each row's group, and its scores on the patterns. By Woodbury's identity, nothing is genes x genes.
        weighted = loadings / noise[:, None]
        gram, products = weighted @ loadings.T, weighted * gain[:, None] @ values.T + weighted @ offset[..., None]
        posterior = np.linalg.inv(np.eye(count) + gram[:, :count, :count])
        scores, of_groups = posterior @ products[:, :count], posterior @ gram[:, :count, count:]
        lengths = np.diagonal(gram[:, count:, count:] - gram[:, count:, :count] @ of_groups, axis1=1, axis2=2)
        joint = products[:, count:] - gram[:, count:, :count] @ scores
        joint += (np.log(shares + 1e-300) - lengths / 2)[..., None]
        total = logsumexp(joint, axis=1)
        membership = np.exp(joint - total[:, None])
        squares = np.sum((offset**2 + gain**2) / noise - 1, axis=1) - np.sum(scores * products[:, :count], 1).mean(1)
        volume = np.linalg.slogdet(posterior)[1] + np.log(gain**2 / noise).sum(axis=1)
        likelihood, found = total.mean(axis=1) + (volume - squares) / 2, membership.mean(axis=2)

        shares = found**free * prior ** (1 - free)
        shares /= shares.sum(axis=1, keepdims=True)
        # The moments of each value without its noise.
        apart = means.T - patterns @ of_groups
        offset = (patterns @ scores.mean(axis=2)[..., None] + apart @ found[..., None])[..., 0]
        product = np.sum(patterns * (values.T @ scores.mT), 2) + np.sum(apart * (values.T @ membership.mT), 2)
        product /= n_rows
        variance = np.sum(patterns @ (scores @ scores.mT / n_rows + posterior) * patterns, axis=2) - offset**2
        variance += np.sum((2 * patterns @ (scores @ membership.mT) / n_rows + apart * found[:, None]) * apart, axis=2)
        gain = (product + np.sqrt(product**2 + 4 * noise)) / 2
        # A platform may be noisier than the first, which must not pass for a narrower mix.
        noise = least * np.mean((gain**2 - 2 * gain * product + variance) / least, axis=1, keepdims=True).clip(1)
    return found, likelihood


def estimate_mix(
    values: np.ndarray, mixture: Mixture, first: np.ndarray, leaves_of: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, float | None]:
    """Return the likeliest shares of the groups and, if a rival mix disagrees, the share of rows that it moves.

    The fits start from the `first` cohort's mix, each group, and each pair of groups: from one group alone a fit
    seldom finds a second. One more is held to the first mix, and wins unless another is clearly likelier.
    """
    unit, pairs = max(mixture.dependence(first), 1e-3), combinations_with_replacement(np.eye(len(first)), 2)
    starts = np.array([first, first, *(0.1 * first + 0.45 * (one + other) for one, other in pairs)])
    pulls = np.append(np.inf, np.full(len(starts) - 1, _PULL * unit))
    shares, likelihood = fit_shares(values, mixture, starts, first, pulls)
    scores = likelihood / unit - _PULL * rel_entr(shares, first).sum(axis=1)
    scores[0] = likelihood[0] / unit + _HEAD_START + _HEAD_START_OF_ONE_ROW / len(values)
    best, rivals = shares[scores.argmax()], shares[1:][scores[1:] > scores.max() - _LEAD]
    leaves = leaves_of(best)
    change = _log_fold_change(leaves, leaves_of(first)) * likelihood[0] / unit if scores.argmax() == 0 else np.inf
    trust = 0.5 if len(values) <= _ROWS_THAT_STRAY else 0
    if change * (1 - trust) < _OWN_ERROR:
        best = first + trust * (best - first)
    worst = min((np.mean(leaves_of(rival) == leaves) for rival in np.unique(rivals.round(2), axis=0)), default=1)
    return best, float(1 - worst) if worst < _SAME_ANSWER else None


def _log_fold_change(leaves: np.ndarray, others: np.ndarray) -> float:
    sizes = [np.bincount(each, minlength=max(leaves.max(), others.max()) + 1) + 1 for each in (leaves, others)]
    return float(np.abs(np.log(sizes[0] / sizes[1])).max())


def resembles(values: np.ndarray, mixture: Mixture, shares: np.ndarray, *, is_vouched_for: bool) -> bool:
    """Tell whether the genes are correlated as they are in that mix. Noise weakens all alike, and so has no say."""
    pairs, covariance = np.triu_indices(values.shape[1], 1), mixture.covariance(shares)
    spreads = np.sqrt(np.diag(covariance))
    found, expected = (values.T @ values / len(values))[pairs], (covariance / np.outer(spreads, spreads))[pairs]
    chance = np.sum((1 - found**2) ** 2) / len(values)
    # The cosine of the two, without what chance adds to the length of the first.
    lengths = np.sqrt(max(found @ found - chance, chance / 2) * (expected @ expected))
    return bool(found @ expected > (_RESEMBLANCE_OF_A_PART if is_vouched_for else _RESEMBLANCE) * lengths)
