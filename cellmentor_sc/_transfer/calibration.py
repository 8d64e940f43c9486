"""Turning class scores into probabilities that can be taken at their word."""

from __future__ import annotations

import numpy as np
from scipy import optimize, sparse, special

from .._nmf.normalisation import row_totals

_LOG_INVERSE_TEMPERATURES = (-5.0, 0.5)
_MOST_WRONG = 0.7
_FEWEST_COUNTS = 10


def fit_inverse_temperature(
    scores: np.ndarray, codes: np.ndarray, log_priors: np.ndarray | float = 0.0
) -> tuple[float, np.ndarray]:
    """Fit the multiplier of the scores together with the share of labels that were given at random.

    Return the multiplier, and for each cell the chance that its label is not one of those.
    """
    cells = np.arange(len(codes))
    # A wrong label may be any class alike, or a common one more often.
    chance = (1 / scores.shape[1] + np.bincount(codes)[codes] / len(codes)) / 2

    def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
        inverse_temperature, wrong = np.exp(point[0]), point[1]
        probabilities = special.softmax(inverse_temperature * scores + log_priors, axis=1)
        given = probabilities[cells, codes]
        likelihood = (1 - wrong) * given + wrong * chance
        lead = inverse_temperature * (scores[cells, codes] - np.einsum("ic,ic->i", probabilities, scores))
        slopes = [np.mean((1 - wrong) * given * lead / likelihood), np.mean((chance - given) / likelihood)]
        return -float(np.log(likelihood).mean()), -np.array(slopes)

    log_inverse, wrong = optimize.minimize(
        cost, (0.0, 0.05), jac=True, bounds=(_LOG_INVERSE_TEMPERATURES, (1e-3, _MOST_WRONG))
    ).x
    given = special.softmax(np.exp(log_inverse) * scores + log_priors, axis=1)[cells, codes]
    return float(np.exp(log_inverse)), (1 - wrong) * given / ((1 - wrong) * given + wrong * chance)


def fit_depth_exponent(scores: np.ndarray, depths: np.ndarray, codes: np.ndarray, label_weights: np.ndarray) -> float:
    """Fit the power of its relative depth by which a shallow cell's scores are multiplied."""

    def cost(exponent: float) -> float:
        log_probabilities = special.log_softmax(scores * depths[:, None] ** exponent, axis=1)
        return -float(label_weights @ log_probabilities[np.arange(len(codes)), codes])

    return float(optimize.minimize_scalar(cost, bounds=(0.5, 4), options={"xatol": 1e-4}).x)


def thinned(linear: sparse.csr_matrix, rng: np.random.Generator) -> sparse.csr_matrix:
    """Sequence each cell again, to a depth between a few counts and about its own."""
    detected = np.diff(linear.indptr)
    depths = _FEWEST_COUNTS * (np.maximum(detected / _FEWEST_COUNTS, 1)) ** rng.random(len(detected))
    rates = linear.data * np.repeat(depths / np.maximum(row_totals(linear), 1e-30), detected)
    # Rounding at random draws once for each value, so that a tiny change in one value cannot change all others.
    counts = np.floor(rates + rng.random(len(rates))).astype(np.float32)
    shallow = sparse.csr_matrix((counts, linear.indices.copy(), linear.indptr.copy()), linear.shape)
    shallow.eliminate_zeros()
    return shallow
