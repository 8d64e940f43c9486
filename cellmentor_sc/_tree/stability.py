"""Whether a split comes back when its rows are resampled, and its PCA and its line are found again."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.special import comb

from .divider import spread_within_sides
from .suggest import GAP_SCORE, emptiest_place, gap_score

_COMPONENTS_IN_VIEW = 4
_CLOUDS = 10


@dataclass(frozen=True)
class Resampled:
    """A split's gap score, its adjusted Rand index in each resample, and resamples x rows: who kept their side."""

    gap_score: float
    agreements: np.ndarray
    kept: np.ndarray


def resample_split(
    scores: np.ndarray, normal: np.ndarray, first: np.ndarray, margins: np.ndarray, count: int, rng: np.random.Generator
) -> Resampled:
    """Draw a split again in each of `count` bootstrap resamples.

    `scores` are the rows' leading components, `normal` is the line's direction among those, and `first` marks the
    rows on its first side. Whoever drew a line through a gap would find that gap however the plot has turned. Without
    a gap there are only the axes to go by, so the line turns with them, and cuts off the same share of the rows.
    """
    score = gap_score(margins)
    place, spread = np.mean(scores @ normal - margins), spread_within_sides(margins, first)
    in_view = max(_COMPONENTS_IN_VIEW, int(np.flatnonzero(np.abs(normal) > 0.1).max(initial=0)) + 1)
    # Rows are drawn by their rank, so that their order in the file plays no part.
    ranked, kept = np.argsort(margins), np.empty((count, len(scores)), dtype=bool)
    for number in range(count):
        drawn = rng.choice(ranked, len(ranked))
        axes = _axes(scores[drawn] - scores[drawn].mean(axis=0))
        if score > GAP_SCORE:
            again = scores @ (axes[:, :in_view] @ (normal @ axes[:, :in_view])) - place
            cut = emptiest_place(again[drawn], spread) if np.ptp(again[drawn]) > 0 else 0
        else:
            again = scores @ (axes @ normal)
            cut = np.quantile(again[drawn], 1 - first.mean())
        kept[number] = (again > cut) == first
    return Resampled(score, np.array([_adjusted_rand(first, first == same) for same in kept]), kept)


def stability_of_one_cloud(
    scores: np.ndarray, normal: np.ndarray, share: float, count: int, rng: np.random.Generator
) -> float:
    """Return the mean agreement of the same cut through Gaussian clouds that have the rows' number and covariance."""
    agreements = []
    for _ in range(_CLOUDS):
        cloud = rng.normal(size=scores.shape) * scores.std(axis=0)
        cloud -= cloud.mean(axis=0)
        cloud = cloud @ _axes(cloud)
        margins = cloud @ normal - np.quantile(cloud @ normal, 1 - share)
        agreements.append(resample_split(cloud, normal, margins > 0, margins, count // _CLOUDS, rng).agreements)
    return float(np.mean(agreements))


def _axes(centred: np.ndarray) -> np.ndarray:
    """Return the principal axes, each pointing the way of the column that has its place."""
    axes = linalg.eigh(centred.T @ centred)[1][:, ::-1]
    return np.asarray(axes * np.where(np.diag(axes) < 0, -1, 1))


def _adjusted_rand(first: np.ndarray, again: np.ndarray) -> float:
    """Work out the index of two sides from its four counts, without the sorting that scikit-learn's needs."""
    table = np.bincount(2 * first + again, minlength=4).reshape(2, 2)
    both, one, other, every = (comb(counts, 2).sum() for counts in (table, table.sum(0), table.sum(1), table.sum()))
    chance = one * other / every
    return float((both - chance) / ((one + other) / 2 - chance))
