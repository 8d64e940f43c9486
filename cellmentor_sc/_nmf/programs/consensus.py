"""From components to sparse, non-negative factors, from many starts."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.preprocessing import normalize

from ..._runtime import Threads, kernel

SAME_ABOVE = 0.9

_MOST_STEPS = 500
_TOLERANCE = 1e-5
# Holds still a factor that has no gene left.
_INERTIA = 1e-3


@dataclass(frozen=True)
class Consensus:
    """Factors, the strongest first.

    `weights` are their genes' correlations above the threshold and `correlations` all of them, both genes x factors.
    `stability` is the share of starts that found each.
    """

    weights: np.ndarray
    correlations: np.ndarray
    stability: np.ndarray


def consensus(
    components: np.ndarray, threshold: float, n_starts: int, rng: np.random.Generator, pool: Threads
) -> Consensus:
    """Take the start that agrees most with the others, and count in how many of them each of its factors comes back."""
    size = components.shape[1]
    # A gene that is this short is under the threshold in every rotation.
    reachable = np.ascontiguousarray(components[np.linalg.norm(components, axis=1) > threshold], np.float32)
    rotations = pool.map(
        partial(_rotation, reachable, threshold), rng.standard_normal((n_starts, size, size), np.float32)
    )
    found = np.hstack([np.maximum(components @ rotation - threshold, 0) for rotation in rotations], dtype=np.float32)
    units = normalize(found - found.mean(axis=0), axis=0)
    # Starts x factors x other starts: the correlation of the best match.
    matches = np.array(
        pool.map(lambda own: (own.T @ units).reshape(size, n_starts, size).max(axis=2), np.hsplit(units, n_starts))
    )
    typical = int(matches.sum(axis=(1, 2)).argmax())
    stability = (np.delete(matches[typical], typical, axis=1) >= SAME_ABOVE).mean(axis=1)
    correlations = components @ rotations[typical].astype(np.float64)
    weights = np.maximum(correlations - threshold, 0)
    order = np.argsort(-np.square(weights).sum(axis=0), kind="stable")
    return Consensus(weights[:, order], correlations[:, order], stability[order])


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
