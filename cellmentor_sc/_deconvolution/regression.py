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

LEAST_DISPERSION, BACKGROUND, DEGREES_OF_FREEDOM = 0.06, 0.02, 16.0
# The share of the last step's answer that is kept. Without it, reweighting can swing between two answers.
DAMPING = 0.25
N_STEPS, _LEARNING_STEPS = 8, 30


@dataclass(frozen=True)
class Regression:
    """Types x markers as the samples' platform shows them, each marker's noise, and where every fit starts."""

    profiles: np.ndarray
    background: np.ndarray
    dispersions: np.ndarray
    start: np.ndarray

    @classmethod
    def learn(cls, profiles: np.ndarray, samples: np.ndarray) -> Regression:
        """Give each gene a factor by which the mean fit meets the mean sample, and a dispersion from what is left."""
        (values, units), (n_types, n_genes) = relative(samples), profiles.shape
        is_known, mean = ~np.isnan(values), np.nanmean(values, axis=0)
        fit = cls(
            profiles, np.full(n_genes, BACKGROUND), np.full(n_genes, LEAST_DISPERSION), np.ones(n_types) / n_types
        )
        # Only this first fit knows the reference's own platform, so it settles the level of each type in the cohort.
        amounts = fit.refine(mean[None], units.mean(keepdims=True) / len(units), fit.start, _LEARNING_STEPS)
        dispersions = fit.dispersions
        for _ in range(_LEARNING_STEPS):
            factors = (mean + BACKGROUND) / ((amounts @ profiles * is_known).sum(0) / is_known.sum(0) + BACKGROUND)
            fit = cls(profiles * factors, BACKGROUND * factors, dispersions, amounts.mean(axis=0))
            amounts = fit.refine(values, units, amounts, 1)
            fitted = amounts @ fit.profiles
            excess = np.nansum((values - fitted) ** 2 - fitted * units[:, None], axis=0).clip(0)
            dispersions = LEAST_DISPERSION + excess / ((fitted + fit.background) ** 2).sum(axis=0)
        return fit

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """Return samples x types: how much of each profile is in each sample. NaN is a missing value."""
        return self.refine(*relative(samples), self.start, N_STEPS)

    def refine(self, values: np.ndarray, units: np.ndarray, start: np.ndarray, n_steps: int) -> np.ndarray:
        size, arrays = len(self.profiles), (self.profiles, self.background, self.dispersions, values, units)
        amounts, gram = np.broadcast_to(start, (len(values), size)).copy(), padded(np.zeros((size, size)))
        singles = tuple(np.ascontiguousarray(part, np.float32) for part in arrays)
        _reweight(singles, amounts, n_steps, gram, workspace(size))
        return amounts


def relative(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scale rows to a mean of 1. A row's least value stands for one count, unless it is below the background."""
    values = samples / np.nanmean(samples, axis=1, keepdims=True)
    return values, np.where(values > 0, values, np.inf).min(axis=1).clip(BACKGROUND)


@kernel
def _reweight(singles: tuple, amounts: np.ndarray, n_steps: int, negated: np.ndarray, room: tuple) -> None:
    """Sums over genes are in float32, for twice the lanes, and the NNLS on those sums is in float64."""
    profiles, background, dispersions, values, units = singles
    n_types, n_genes = profiles.shape
    fit, weights, weighted = np.empty(n_genes, np.float32), np.empty(n_genes, np.float32), np.empty(n_genes, np.float32)
    targets, optimum = np.empty((1, n_types)), np.empty((1, n_types))
    for row in range(len(values)):
        own, unit, is_known = amounts[row], units[row], values[row] == values[row]
        sample, optimum[0] = np.where(is_known, values[row], np.float32(0)), own
        for _ in range(n_steps):
            np.dot(own.astype(np.float32), profiles, fit)
            for gene in range(n_genes):
                variance = fit[gene] * unit + dispersions[gene] * (fit[gene] + background[gene]) ** 2
                variance += (sample[gene] - fit[gene]) ** 2 / np.float32(DEGREES_OF_FREEDOM)
                weights[gene] = np.float32(is_known[gene]) / variance
            for k in range(n_types):
                for gene in range(n_genes):
                    weighted[gene] = weights[gene] * profiles[k, gene]
                targets[0, k] = _dot(weighted, sample)
                for other in range(k + 1):
                    negated[k, other] = negated[other, k] = -_dot(weighted, profiles[other])
            solve_from_guesses(negated, targets, optimum, room)
            for k in range(n_types):
                own[k] = DAMPING * own[k] + (1 - DAMPING) * optimum[0, k]


@kernel
def _dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    total = np.float32(0)
    for at in range(len(left)):
        total += left[at] * right[at]
    return total
