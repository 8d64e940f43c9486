"""From components to sparse, non-negative factors, from many starts."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.preprocessing import normalize

from .._runtime import Threads, kernel

LEAST_STABILITY = 0.8

_SAME_ABOVE = 0.9
_MOST_ROUNDS = 10
_MOST_STEPS = 500
_TOLERANCE = 1e-5
# Holds still a factor that has no gene left.
_INERTIA = 1e-3


@dataclass(frozen=True)
class ConsensusFactors:
    """Factors, the strongest first.

    `weights` are their genes' correlations above the threshold and `correlations` all of them, both genes x factors.
    `is_back` (factors x other starts) says which starts found each.
    """

    weights: np.ndarray
    correlations: np.ndarray
    is_back: np.ndarray


@dataclass(frozen=True)
class Starts:
    """Factorises `components` (genes x components) from rounds of `n_starts` random starts."""

    components: np.ndarray
    threshold: float
    n_starts: int
    rng: np.random.Generator
    pool: Threads

    def consensus(self) -> ConsensusFactors:
        """Take the start that agrees most with the others."""
        rotations, units = self._round()
        matches = np.array(self.pool.map(partial(_best_matches, units), np.hsplit(units, self.n_starts)))
        typical = int(matches.sum(axis=(1, 2)).argmax())
        is_back = np.delete(matches[typical], typical, axis=1) >= _SAME_ABOVE
        correlations = self.components @ rotations[typical].astype(np.float64)
        weights = np.maximum(correlations - self.threshold, 0)
        order = np.argsort(-np.square(weights).sum(axis=0), kind="stable")
        return ConsensusFactors(weights[:, order], correlations[:, order], is_back[order])

    def stability(self, found: ConsensusFactors, chosen: np.ndarray) -> np.ndarray:
        """Return the share of starts that find some factors, with more rounds while chance could decide any's fate."""
        is_back, own = found.is_back, _standardised(found.weights)
        for _ in range(_MOST_ROUNDS - 1):
            if not _is_in_doubt(is_back[chosen]):
                break
            is_back = np.hstack([is_back, _best_matches(self._round()[1], own) >= _SAME_ABOVE])
        return is_back.mean(axis=1)

    def _round(self) -> tuple[list[np.ndarray], np.ndarray]:
        """Return each start's rotation, and the standardised weights of all starts side by side."""
        components, size = self.components.astype(np.float32), self.components.shape[1]
        # A gene that is this short is under the threshold in every rotation.
        reachable = components[np.linalg.norm(components, axis=1) > self.threshold]
        starts = self.rng.standard_normal((self.n_starts, size, size), np.float32)
        rotations = self.pool.map(partial(_rotation, reachable, self.threshold), starts)
        return rotations, _standardised(np.maximum(components @ np.hstack(rotations) - self.threshold, 0))


def _standardised(weights: np.ndarray) -> np.ndarray:
    return normalize(weights - weights.mean(axis=0), axis=0)


def _best_matches(units: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Return factors x starts: the correlation of each of `own` with its best match in each start."""
    return (own.T @ units).reshape(own.shape[1], -1, own.shape[1]).max(axis=2)


def _is_in_doubt(is_back: np.ndarray) -> bool:
    shares = is_back.mean(axis=1)
    errors = np.sqrt(LEAST_STABILITY * (1 - LEAST_STABILITY) / is_back.shape[1])
    return bool(((np.abs(shares - LEAST_STABILITY) < 3 * errors) & (shares < 1)).any())


def _rotation(components: np.ndarray, threshold: float, start: np.ndarray) -> np.ndarray:
    """Minimise ‖Y − WRᵀ‖²/2 + threshold·ΣW over W ≥ 0 and rotations R.

    Signs are free at first, so that no factor is stuck on the weaker side of its axis.
    """
    rotation = _descend(components, threshold, _nearest_rotation(start), is_signed=True)
    correlations = components @ rotation
    lead = (np.sign(correlations) * np.maximum(np.abs(correlations) - threshold, 0) ** 2).sum(axis=0)
    return _descend(components, threshold, np.where(lead < 0, -rotation, rotation), is_signed=False)


def _descend(components: np.ndarray, threshold: float, rotation: np.ndarray, *, is_signed: bool) -> np.ndarray:
    """Alternate between W and R, with Nesterov's momentum, which starts afresh whenever it points uphill."""
    ahead, n_steps = rotation, 0
    for _ in range(_MOST_STEPS):
        weights = components @ ahead
        _shrink(weights.ravel(), np.float32(threshold), is_signed)
        previous, rotation = rotation, _nearest_rotation(components.T @ weights + _INERTIA * ahead)
        if np.abs(rotation - ahead).max() < _TOLERANCE:
            break
        n_steps = n_steps + 1 if np.vdot(rotation - ahead, rotation - previous) > 0 else 0
        ahead = rotation + n_steps / (n_steps + 3) * (rotation - previous)
    return rotation


def _nearest_rotation(matrix: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrix)
    return left @ right


@kernel
def _shrink(values: np.ndarray, threshold: np.float32, is_signed: bool) -> None:
    """Move each value towards zero, in place."""
    lowest = -threshold if is_signed else np.float32(-np.inf)
    for at in range(len(values)):
        values[at] -= min(max(values[at], lowest), threshold)
