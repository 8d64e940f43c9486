"""Proposing a line: through a valley of the density where there is one, and else across the first component."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from .divider import on_the_left

_COMPONENTS_SEARCHED = 4
_ANGLES = np.radians(np.arange(0, 180, 7.5))
# Densities are taken along directions of unit variance.
_EDGES = np.linspace(-8, 8, 401)
_BIN = _EDGES[1] - _EDGES[0]
_BANDWIDTH = 0.7
# The root of a smoothed count has a standard error of 0.5 at any size. The best of all the valleys
# in Gaussian noise is about 0.7 deep on that scale, and very seldom 2.
_CHANCE = 2.0
GAP_SCORE = 0.1
# Lines are rounded to be read, so a cut needs a little room between two rows.
_DECIMALS = 4


@dataclass(frozen=True)
class Cut:
    """A line in the plane of two components, counted from 1, with the smaller side on its left.

    `score` is the share by which the density falls at the line, beyond what chance explains.
    `gain` is the sum of squares between the two sides.
    """

    components: tuple[int, int]
    line: np.ndarray
    score: float
    gain: float
    sizes: tuple[int, int]

    @property
    def is_gap(self) -> bool:
        """Whether the line runs through a real gap."""
        return self.score > GAP_SCORE


def smallest_side(n_rows: int) -> int:
    """Return the fewest rows that a suggested line cuts off: 5%, but at least 5, and 50 are always enough."""
    return int(np.clip(np.ceil(0.05 * n_rows), 5, 50))


def best_cut(scores: np.ndarray, min_size: int) -> Cut | None:
    """Return the clearest gap, or else the two-means cut of PC1, or `None` if no line leaves `min_size` a side."""
    if len(scores) < 2 * min_size or scores.shape[1] < 2:
        return None
    return _clearest_gap(scores, min_size) or _two_means(scores, min_size)


def gap_score(margins: np.ndarray) -> float:
    """Score the density at a line as `best_cut` scores a valley, from the signed distances of the rows."""
    values = (margins - margins.mean()) / margins.std()
    _, height, lower_peak = _densities(values[None])[:, 0]
    # A line that is drawn by hand misses the very floor of its valley.
    near = np.abs(_EDGES[1:] + margins.mean() / margins.std()) <= _BANDWIDTH * len(values) ** -0.2
    scores = 1 - ((height[near] + _CHANCE) / np.maximum(lower_peak[near], _CHANCE)) ** 2
    return float(scores.max(initial=0))


def emptiest_place(margins: np.ndarray, reach: float) -> float:
    """Return the margin, within `reach` of zero, at which the rows are sparsest."""
    places = margins.mean() + margins.std() * (_EDGES[1:] - _BIN / 2)
    height = _densities((margins[None] - margins.mean()) / margins.std())[1, 0]
    near = np.flatnonzero(np.abs(places) <= max(reach, np.abs(places).min()))
    floor = near[height[near] == height[near].min()]
    return float(places[floor[len(floor) // 2]])


def _clearest_gap(scores: np.ndarray, min_size: int) -> Cut | None:
    spreads = scores[:, :_COMPONENTS_SEARCHED].std(axis=0)
    # A component without variance holds only rounding errors, which must not be magnified.
    spreads = np.where(spreads > 1e-3 * max(spreads[0], 1), spreads, np.inf)
    best, clearest = None, 0.0
    for pair in itertools.combinations(range(len(spreads)), 2):
        normals = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) / spreads[list(pair)]
        for normal, (evidence, score, position) in zip(
            normals, _deepest_valleys(normals @ scores[:, pair].T, min_size), strict=True
        ):
            if score > GAP_SCORE and evidence > clearest:
                best, clearest = (pair, normal, position, score), evidence
    return None if best is None else _cut(scores, *best)


def _densities(values: np.ndarray) -> np.ndarray:
    """Bin each row of `values`, and return the counts, the roots of the smoothed counts, and the lower peaks.

    A bin's lower peak is the lower of the highest points on its two sides.
    """
    bins = np.clip((values - _EDGES[0]) / _BIN, 0, len(_EDGES) - 2).astype(np.intp)
    counts = np.array([np.bincount(row, minlength=len(_EDGES) - 1) for row in bins])
    width = _BANDWIDTH * values.shape[1] ** -0.2 / _BIN
    # So scaled, a smoothed count has a variance equal to its mean, as a plain count has.
    height = np.sqrt(2 * np.sqrt(np.pi) * width * gaussian_filter1d(counts, width, output=float, mode="constant"))
    left, right = np.maximum.accumulate(height, axis=1), np.maximum.accumulate(height[:, ::-1], axis=1)[:, ::-1]
    return np.stack([counts, height, np.minimum(left, right)])


def _deepest_valleys(values: np.ndarray, min_size: int) -> np.ndarray:
    """Return for each row of `values` the depth on the scale of root counts, the score and the position."""
    counts, height, lower_peak = _densities(values)
    passed, valleys = np.cumsum(counts, axis=1), np.zeros((len(values), 3))
    depths = np.where(np.minimum(passed, values.shape[1] - passed) >= min_size, lower_peak - height, 0)
    for row in np.flatnonzero(depths.max(axis=1) > _CHANCE):
        floor = np.flatnonzero(depths[row] == depths[row].max())
        at = row, floor[len(floor) // 2]
        valleys[row] = depths[at], 1 - ((height[at] + _CHANCE) / lower_peak[at]) ** 2, _EDGES[at[1] + 1]
    return valleys


def _two_means(scores: np.ndarray, min_size: int) -> Cut | None:
    ordered, n_rows = np.sort(scores[:, 0]), len(scores)
    sizes = np.arange(1, n_rows)
    between = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (sizes * (n_rows - sizes))
    allowed = (np.minimum(sizes, n_rows - sizes) >= min_size) & (np.diff(ordered) > 2 * 10.0**-_DECIMALS)
    if not allowed.any():
        return None
    place = np.where(allowed, between, -1).argmax()
    return _cut(scores, (0, 1), np.array([1.0, 0.0]), ordered[place : place + 2].mean(), 0.0)


def _cut(scores: np.ndarray, pair: tuple[int, int], normal: np.ndarray, position: float, score: float) -> Cut:
    plane, length = scores[:, pair], np.hypot(*normal)
    normal, position = normal / length, position / length
    if np.mean(plane @ normal > position) > 0.5:
        normal, position = -normal, -position
    along = np.array([normal[1], -normal[0]])
    reach = np.quantile(plane @ along, [0.01, 0.99]) + np.array([-0.25, 0.25]) * plane.std(axis=0).max()
    line = (position * normal + np.outer(reach, along)).round(_DECIMALS)

    left = on_the_left(plane, line)
    sizes = int(left.sum()), int((~left).sum())
    apart = scores[left].mean(axis=0) - scores[~left].mean(axis=0)
    gain = sizes[0] * sizes[1] / len(scores) * apart @ apart
    return Cut((pair[0] + 1, pair[1] + 1), line, float(score), float(gain), sizes)
