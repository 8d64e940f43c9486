"""Robust NNLS of samples on the types' profiles, by iterative reweighting. Rows of both have a mean of 1.

A gene whose fit is μ has the variance μ·unit + dispersion·(μ + background)² + (y − μ)²/ν: negative binomial, with the
heavy tails of Student's t, so that genes which the platform or an unknown type has moved lose their say.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._nmf.lanes import padded
from .._nmf.nnls import solve_from_guesses, workspace
from .._runtime import kernel

DISPERSION, BACKGROUND, DEGREES_OF_FREEDOM = 0.15, 0.02, 8.0
# The share of the last step's answer that is kept. Without it, reweighting can swing between two answers.
DAMPING = 0.25
N_STEPS = 8
_PLATFORM_ROUNDS, _STEPS_IN_A_ROUND = 4, 5


@dataclass(frozen=True)
class Regression:
    """Types x markers as the samples' platform shows them, each marker's background, and where every fit starts."""

    profiles: np.ndarray
    background: np.ndarray
    start: np.ndarray

    @classmethod
    def learn(cls, profiles: np.ndarray, samples: np.ndarray) -> Regression:
        """Find a factor for each gene, by which the samples' mean fit meets their mean. NaN is a missing value."""
        (values, units), (n_types, n_genes) = relative(samples), profiles.shape
        mean = np.nanmean(values, axis=0, keepdims=True)
        fit = cls(profiles, np.full(n_genes, BACKGROUND), np.full(n_types, 1 / n_types))
        start = fit.refine(
            mean, units.mean(keepdims=True) / len(units), fit.start, _PLATFORM_ROUNDS * _STEPS_IN_A_ROUND
        )
        for _ in range(_PLATFORM_ROUNDS):
            factors = (mean[0] + BACKGROUND) / (start.mean(axis=0) @ profiles + BACKGROUND)
            fit = cls(profiles * factors, BACKGROUND * factors, start.mean(axis=0))
            start = fit.refine(values, units, start, _STEPS_IN_A_ROUND)
        return fit

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """Return samples x types: how much of each profile is in each sample."""
        return self.refine(*relative(samples), self.start, N_STEPS)

    def refine(self, values: np.ndarray, units: np.ndarray, start: np.ndarray, n_steps: int) -> np.ndarray:
        size, profiles = len(self.profiles), np.ascontiguousarray(self.profiles)
        amounts, gram = np.broadcast_to(start, (len(values), size)).copy(), padded(np.zeros((size, size)))
        _reweight(profiles, self.background, values, units, amounts, n_steps, gram, workspace(size))
        return amounts


def relative(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scale rows that have any value to a mean of 1. A row's least value stands for one count, in whatever unit."""
    values = np.ascontiguousarray(samples / np.nanmean(samples, axis=1, keepdims=True))
    return values, np.where(values > 0, values, np.inf).min(axis=1)


@kernel
def _reweight(
    profiles: np.ndarray,
    background: np.ndarray,
    values: np.ndarray,
    units: np.ndarray,
    amounts: np.ndarray,
    n_steps: int,
    negated: np.ndarray,
    room: tuple[np.ndarray, ...],
) -> None:
    n_types, n_genes = profiles.shape
    fit, weights, weighted = np.empty(n_genes), np.empty(n_genes), np.empty(n_genes)
    correlations, optimum = np.empty((1, n_types)), np.empty((1, n_types))
    for row in range(len(values)):
        own, unit, is_known = amounts[row], units[row], values[row] == values[row]
        sample, optimum[0] = np.where(is_known, values[row], 0.0), own
        for _ in range(n_steps):
            fit[:] = 0
            for k in range(n_types):
                amount = own[k]
                for gene in range(n_genes):
                    fit[gene] += amount * profiles[k, gene]
            for gene in range(n_genes):
                variance = fit[gene] * unit + DISPERSION * (fit[gene] + background[gene]) ** 2
                weights[gene] = is_known[gene] / (variance + (sample[gene] - fit[gene]) ** 2 / DEGREES_OF_FREEDOM)
            for k in range(n_types):
                for gene in range(n_genes):
                    weighted[gene] = weights[gene] * profiles[k, gene]
                correlations[0, k] = _dot(weighted, sample)
                for other in range(k + 1):
                    negated[k, other] = negated[other, k] = -_dot(weighted, profiles[other])
            solve_from_guesses(negated, correlations, optimum, *room)
            for k in range(n_types):
                own[k] = DAMPING * own[k] + (1 - DAMPING) * optimum[0, k]


@kernel
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for at in range(len(left)):
        total += left[at] * right[at]
    return total
