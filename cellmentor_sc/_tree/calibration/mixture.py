"""The mix of the first cohort's groups in a cohort whose every gene has an unknown offset and gain.

Such a platform hides each gene's level, but not how the genes vary together, and that differs from mix to mix.
The groups are Gaussians with one covariance, and offsets, gains and shares are fitted by expectation-maximisation.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from ..rows import Rows
from .groups import Groups

_MOST_MARKERS = 400
_PATTERNS = 5
# Without a floor, two genes of one amplicon would outweigh all the others.
_LEAST_NOISE = 0.1
_ITERATIONS = 30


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
