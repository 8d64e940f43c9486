"""The mix of the first cohort's groups in a cohort whose every gene has an unknown offset and gain.

Such a platform hides each gene's level, but not how the genes vary together, and that differs from mix to mix.
The groups are Gaussians with one covariance, and offsets, gains and shares are fitted by expectation-maximisation.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, ndtri, rel_entr
from scipy.stats import rankdata

from ..rows import Rows
from .groups import Groups

_MOST_MARKERS = 400
_PATTERNS = 5
_LEAST_NOISE = 0.05
_ROUNDS = 30


@dataclass(frozen=True)
class Mixture:
    """The groups on the standardised `markers`, with the covariance `patterns @ patterns.T + diag(noise)`."""

    markers: np.ndarray
    means: np.ndarray
    patterns: np.ndarray
    noise: np.ndarray

    def keep(self, chosen: np.ndarray) -> Mixture:
        """Return the model of some of the markers."""
        return Mixture(self.markers[chosen], self.means[:, chosen], self.patterns[chosen], self.noise[chosen])

    def covariance(self, shares: np.ndarray) -> np.ndarray:
        """Return the covariance of a cohort with the groups in these shares."""
        apart = self.means - shares @ self.means
        return apart.T * shares @ apart + self.patterns @ self.patterns.T + np.diag(self.noise)

    def dependence(self, shares: np.ndarray) -> float:
        """Return what a row's log-likelihood gains by the correlations of the markers: the scale of all evidence."""
        covariance = self.covariance(shares)
        return float(np.log(np.diag(covariance)).sum() - np.linalg.slogdet(covariance)[1]) / 2


@dataclass(frozen=True)
class Mix:
    """The groups' shares in a cohort, and a row's mean log-likelihood above that of independent genes."""

    shares: np.ndarray
    likelihood: float


def standardised(values: np.ndarray) -> np.ndarray:
    """Return rows x features with a mean of 0 and a variance of 1, as normal scores if most features are skewed."""

    def z_scores(values: np.ndarray) -> np.ndarray:
        return (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-9)

    scores = z_scores(np.clip(values, *np.quantile(values, [0.005, 0.995], axis=0)))
    # Ranks would also close the gaps between subtypes, which are the best evidence of a mix.
    if np.median(np.abs(np.mean(scores**3, axis=0))) > 1:
        return z_scores(ndtri((rankdata(values, axis=0) - 0.5) / len(values)))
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


def fit_mix(
    values: np.ndarray, mixture: Mixture, start: np.ndarray, first: np.ndarray, pull: float, rounds: int = _ROUNDS
) -> Mix:
    """Fit standardised values as `offset + gain * value` of a mix, from the shares `start`.

    Shares are drawn to the `first` cohort's by `pull` times their divergence, which is taken off the likelihood.
    A group can still vanish, but along a continuum, where the data say little, the shares stay as they were.
    """
    means, patterns = mixture.means, mixture.patterns
    shares, gain, offset, noisiness = start, np.sqrt(np.diag(mixture.covariance(start))), start @ means, 1.0
    for _ in range(rounds):
        restored, noise = offset + gain * values, mixture.noise * noisiness
        weighted = patterns / noise[:, None]
        doubt = np.linalg.inv(np.eye(patterns.shape[1]) + patterns.T @ weighted)
        precision = np.diag(1 / noise) - weighted @ doubt @ weighted.T
        joint = restored @ (precision @ means.T) - np.sum(means @ precision * means, axis=1) / 2
        joint += np.log(np.maximum(shares, 1e-300))
        total = logsumexp(joint, axis=1)
        membership, fitted = np.exp(joint - total[:, None]), (shares, restored, gain)
        found = membership.mean(axis=0)
        shares = found ** (1 / (1 + pull)) * first ** (1 - 1 / (1 + pull))
        shares /= shares.sum()

        # What each value would be without noise: its row's group, and the row's place along the patterns.
        of_groups = means - means @ weighted @ doubt @ patterns.T
        of_row, of_group = restored @ weighted @ doubt @ patterns.T, membership @ of_groups
        offset, product = np.mean(of_row + of_group, axis=0), np.mean(values * (of_row + of_group), axis=0)
        variance = np.mean(of_row * (of_row + 2 * of_group), axis=0) + found @ of_groups**2 - offset**2
        variance += np.sum(patterns @ doubt * patterns, axis=1)
        gain = (product + np.sqrt(product**2 + 4 * noise)) / 2
        # A platform may be noisier than the first, which must not pass for a narrower mix.
        noisiness = max(float(np.mean((gain**2 - 2 * gain * product + variance) / mixture.noise)), 1)

    shares, restored, gain = fitted
    squares = np.sum(restored @ precision * restored, axis=1) - len(gain)
    likelihood = np.mean(total - squares / 2) + np.linalg.slogdet(precision)[1] / 2 + np.log(gain).sum()
    penalty = pull * rel_entr(shares, first).sum() if np.isfinite(pull) else 0
    return Mix(found if np.isfinite(pull) else first, float(likelihood - penalty))
