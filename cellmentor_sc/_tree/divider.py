"""A line in the plane of two components, and the rule in feature space that it stands for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erf

from .pca import Components

_LEAST_SPREAD = 1e-6


@dataclass(frozen=True)
class Divider:
    """A line on a PCA plot, with all that is needed to draw the plot again.

    A row z is on the first side if `(z[features] - centre) @ weights > threshold`.
    """

    line: np.ndarray
    components: np.ndarray
    features: np.ndarray
    centre: np.ndarray
    loadings: np.ndarray
    variance_ratio: np.ndarray
    weights: np.ndarray
    threshold: float

    def on_all_features(self, n_features: int) -> tuple[np.ndarray, float]:
        """Return `(w, b)`, so that `z @ w - b` is the signed distance of a whole row z from the line."""
        weights = np.zeros(n_features)
        weights[self.features] = self.weights
        return weights, float(self.threshold + self.centre @ self.weights)


def draw(pca: Components, components: tuple[int, int], line: np.ndarray) -> Divider:
    """Turn a line into a rule whose first side is on the left, looking from the line's first point to its second."""
    to_the_left = _leftwards(line)
    columns = np.array(components) - 1
    loadings = pca.loadings[:, columns]
    # Only its place in the plane matters. The whole means of two nodes would give away a row that only one has.
    centre, rule = loadings @ (pca.centre @ loadings), (loadings @ to_the_left, float(line[0] @ to_the_left))
    return Divider(line, np.array(components), pca.features, centre, loadings, pca.variance_ratio[columns], *rule)


def find_axis(pca: Components, features: np.ndarray, loadings: np.ndarray) -> tuple[int, int, float]:
    """Find the PC that has some `loadings` on a few of its `features`, as nearly as any does.

    Return its number, its sign, and the miss as a share of those loadings.
    """
    signed = np.stack([pca.loadings[features], -pca.loadings[features]])
    misses = np.linalg.norm(signed - loadings[:, None], axis=1) / np.linalg.norm(loadings)
    side, column = np.unravel_index(misses.argmin(), misses.shape)
    return int(column) + 1, 1 - 2 * int(side), float(misses.min())


def on_the_left(points: np.ndarray, line: np.ndarray) -> np.ndarray:
    return (points - line[0]) @ _leftwards(line) > 0


def _leftwards(line: np.ndarray) -> np.ndarray:
    along = line[1] - line[0]
    return np.array([-along[1], along[0]]) / np.hypot(*along)


def important_features(differences: np.ndarray) -> np.ndarray:
    """Return the features whose difference of means is at least the SD of all the differences, largest first."""
    order = np.argsort(-np.abs(differences), kind="stable")
    return order[np.abs(differences[order]) >= differences.std()]


def spread_within_sides(margins: np.ndarray, first: np.ndarray) -> float:
    """Return the pooled standard deviation of the distances from the line, about each side's mean."""
    deviations = margins - np.where(first, margins[first].mean(), margins[~first].mean())
    return max(float(np.sqrt(np.mean(deviations**2))), _LEAST_SPREAD)


def certainty(margins: np.ndarray, spread: float) -> np.ndarray:
    """Return 0 on the line and beyond it, 0.68 at one `spread` from it, and 0.95 at two."""
    return erf(np.maximum(margins, 0) / (spread * np.sqrt(2)))


def as_line(line: ArrayLike) -> np.ndarray:
    """Return two distinct points as the rows of an array."""
    try:
        points = np.array(line, dtype=float)
    except (TypeError, ValueError):
        points = np.empty(0)
    if points.shape != (2, 2) or not np.isfinite(points).all() or (points[0] == points[1]).all():
        raise ValueError(f"`line={line!r}` is not two different points. Write it as `((x1, y1), (x2, y2))`.")
    return points


def as_components(components: tuple[int, int], count: int) -> tuple[int, int]:
    """Return two distinct numbers of PCs that exist."""
    x, y = as_pair(components, "components", "two PCs, such as (1, 2)")
    if x == y or not all(number in range(1, count + 1) for number in (x, y)):
        raise ValueError(f"`components={components!r}` must be two different PCs, counted from 1 to {count}.")
    return int(x), int(y)


def as_pair(given: Any, argument: str, wanted: str) -> tuple[Any, Any]:
    if isinstance(given, str | set) or not hasattr(given, "__len__") or len(given) != 2:
        raise ValueError(f"`{argument}={given!r}` must be {wanted}.")
    first, second = given
    return first, second
