"""What the PCA view shows: the points, a binned heatmap along each axis, and the loadings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._io.tree.open import OpenTree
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
        """The PC and its share of the variance."""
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
        numbers, used, line = made.components.tolist(), made.features, made.line
        loadings, ratios = made.loadings, made.variance_ratio
        directions = np.zeros((len(opened.space.features), 2))
        directions[used] = loadings
        points = opened.rows.project(members, directions) - made.centre @ loadings
    else:
        pca = opened.pca(node, features)
        numbers = as_components((1, 2) if components is None else components, pca.count)
        used, pair = pca.features, np.subtract(numbers, 1)
        loadings, ratios, points = pca.loadings[:, pair], pca.variance_ratio[pair], pca.scores[:, pair]

    def strip(axis: int) -> Strip:
        top = np.argsort(-np.abs(loadings[:, axis]), kind="stable")[:n_features]
        top = top[np.argsort(-loadings[top, axis], kind="stable")]
        low, high, means, counts = _binned(points[:, axis], opened.rows.columns(members, used[top]))
        names = list(opened.space.features[used[top]])
        return Strip(numbers[axis], float(ratios[axis]), low, high, names, loadings[top, axis], means, counts)

    arrows = _arrows(opened.space.features[used], loadings)
    return ProjectionView(members, points, strip(0), strip(1), arrows, len(used), line)


def feature_mean(opened: OpenTree, members: np.ndarray, features: Sequence[str] | str) -> np.ndarray:
    """Return each row's mean over some features, on the tree's scale."""
    weights = np.zeros(len(opened.space.features))
    weights[opened.feature_positions(features)] = 1
    return opened.rows.project(members, weights / weights.sum())


def _binned(scores: np.ndarray, values: np.ndarray) -> tuple[float, float, np.ndarray, np.ndarray]:
    margin = _MARGIN * max(float(np.ptp(scores)), 1e-3)
    low, high = float(scores.min() - margin), float(scores.max() + margin)
    bins = ((scores - low) / (high - low) * _BINS).astype(int)
    counts = np.bincount(bins, minlength=_BINS)
    sums = np.array([np.bincount(bins, column, minlength=_BINS) for column in values.T])
    return low, high, sums / np.where(counts > 0, counts, np.nan), counts


def _arrows(names: np.ndarray, loadings: np.ndarray) -> Loadings:
    lengths = np.hypot(*loadings.T)
    longest = np.argsort(-lengths, kind="stable")[:_ARROWS]
    tips = loadings[longest] / lengths.max()
    labelled, angles = ring_labels(tips)
    order = np.concatenate([labelled, np.delete(np.arange(len(tips)), labelled)])
    return Loadings(list(names[longest[order]]), tips[order], angles)
