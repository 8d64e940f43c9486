"""What the PCA view shows: the points, a binned heatmap along each axis, and the loadings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .._tree.adata.genes import summed_z_scores
from .._tree.adata.open import OpenTree, digest
from .._tree.divider import as_components
from .._tree.tree import Node
from .spacing import ring_labels

STRIP_FEATURES = 16
_BINS = 32
_ARROWS = 300
_MARGIN = 0.05


@dataclass(frozen=True)
class Strip:
    """One axis. `means` is features x bins from `low` to `high`, with NaN for an empty bin."""

    component: int
    variance_ratio: float
    low: float
    high: float
    features: list[str]
    loadings: np.ndarray
    means: np.ndarray
    counts: np.ndarray

    @property
    def title(self) -> str:
        return f"PC{self.component} ({self.variance_ratio:.1%})"


@dataclass(frozen=True)
class Loadings:
    """The longest loadings, scaled so that the first has length 1. Those with a label, at an angle, come first."""

    features: list[str]
    tips: np.ndarray
    label_angles: np.ndarray


@dataclass(frozen=True)
class ProjectionView:
    """The rows of a node at the positions `members` of the AnnData. `line` is the node's own split, if it is shown."""

    members: np.ndarray
    points: np.ndarray
    x: Strip
    y: Strip
    loadings: Loadings
    n_features: int
    line: np.ndarray | None


def projection_view(
    opened: OpenTree,
    node: Node,
    components: tuple[int, int] | None = None,
    features: Sequence[str] | None = None,
    n_features: int = STRIP_FEATURES,
) -> ProjectionView:
    """Project a node. An inner node is shown as it was split, unless other components or features are asked for."""
    members, line = opened.members(node), None
    made = node.split.divider if node.split is not None and features is None else None
    if made is not None and (components is None or tuple(components) == tuple(made.components)):
        if not len(members):
            raise ValueError(f"{node.name!r} holds none of these rows. Choose another node.")
        numbers, used, centre, line = made.components.tolist(), made.features, made.centre, made.line
        loadings, ratios = made.loadings, made.variance_ratio
    else:
        pca = opened.pca(node, features)
        numbers = as_components((1, 2) if components is None else components, pca.count)
        used, centre, pair = pca.features, pca.centre, np.subtract(numbers, 1)
        loadings, ratios = pca.loadings[:, pair], pca.variance_ratio[pair]

    # A split keeps the origin only to within rounding. Adding zero makes -0.0 and 0.0 the same bytes.
    origin = (centre @ loadings).round(9) + 0.0

    def project() -> ProjectionView:
        directions = np.zeros((len(opened.space.features), 2))
        directions[used] = loadings
        # A missing feature is predicted from the others, as it was for the leaves.
        measured = opened.loaded.measured
        directions = np.column_stack([opened.space.ppca.without_missing(axis, measured) for axis in directions.T])
        points, here = opened.rows.project(members, directions) - origin, np.flatnonzero(measured[used])
        tops = [here[_strongest(loadings[here, axis], n_features)] for axis in (0, 1)]
        either = np.union1d(*tops)
        values = opened.rows.columns(members, used[either])

        def strip(axis: int) -> Strip:
            top, (low, high, means, counts) = tops[axis], _binned(points[:, axis], values)
            names, means = list(opened.space.features[used[top]]), means[np.searchsorted(either, top)]
            return Strip(numbers[axis], float(ratios[axis]), low, high, names, loadings[top, axis], means, counts)

        arrows = _arrows(opened.space.features[used], loadings)
        return ProjectionView(members, points, strip(0), strip(1), arrows, len(used), None)

    # A leaf that has just been split, or renamed, is the same picture again.
    question = ("projection", digest(members, used.astype(int), origin, loadings), *numbers, n_features)
    return replace(opened.loaded.remember(question, project), line=line)


def feature_mean(opened: OpenTree, members: np.ndarray, features: Sequence[str] | str) -> np.ndarray:
    """Return each row's mean over some features, on the tree's scale. A gene outside the tree gives its z-score."""
    names = [features] if isinstance(features, str) else list(dict.fromkeys(features))
    outside = [name for name in names if name not in opened.feature_index]
    total = summed_z_scores(opened, outside)[members]
    if len(outside) < len(names) or not names:
        weights = np.zeros(len(opened.space.features))
        weights[opened.feature_positions([name for name in names if name in opened.feature_index])] = 1
        total += opened.rows.project(members, weights)
    return total / len(names)


def _strongest(loadings: np.ndarray, count: int) -> np.ndarray:
    top = np.argsort(-np.abs(loadings), kind="stable")[:count]
    return top[np.argsort(-loadings[top], kind="stable")]


def _binned(scores: np.ndarray, values: np.ndarray) -> tuple[float, float, np.ndarray, np.ndarray]:
    margin = _MARGIN * max(float(np.ptp(scores)), 1e-3)
    low, high = float(scores.min() - margin), float(scores.max() + margin)
    bins = ((scores - low) / (high - low) * _BINS).astype(int)
    counts = np.bincount(bins, minlength=_BINS)
    in_bin = sparse.csc_matrix((np.ones(len(bins)), bins, np.arange(len(bins) + 1)), (_BINS, len(bins)))
    sums = (in_bin @ values).T
    return low, high, sums / np.where(counts > 0, counts, np.nan), counts


def _arrows(names: np.ndarray, loadings: np.ndarray) -> Loadings:
    lengths = np.hypot(*loadings.T)
    longest = np.argsort(-lengths, kind="stable")[:_ARROWS]
    tips = loadings[longest] / lengths.max()
    labelled, angles = ring_labels(tips)
    order = np.concatenate([labelled, np.delete(np.arange(len(tips)), labelled)])
    return Loadings(list(names[longest[order]]), tips[order], angles)
