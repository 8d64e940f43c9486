"""A tree's leaves, retold as a few thresholds on single features."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

_FOLDS = 5
_LEAST_GAIN = 0.02
_FEW_CLASSES = 12
_STEPS_PER_SD = 4
_MOST_ROWS_TO_FIT = 10_000


@dataclass(frozen=True)
class Box:
    """The rows with `low < value <= high` for each bounded column, and the class that most of them have."""

    bounds: dict[int, tuple[float, float]]
    label: int

    def holds(self, values: np.ndarray) -> np.ndarray:
        inside = np.ones(len(values), dtype=bool)
        for column, (low, high) in self.bounds.items():
            inside &= (values[:, column] > low) & (values[:, column] <= high)
        return inside


def fit_boxes(values: np.ndarray, labels: np.ndarray, max_boxes: int, seed: int) -> tuple[list[Box], np.ndarray]:
    """Return the boxes, and for each row the class that boxes fitted without that row give it."""
    # Loading scikit-learn takes a second, which `import cellmentor_sc` is spared.
    from sklearn.tree import DecisionTreeClassifier

    gain, n_classes = _LEAST_GAIN, len(np.unique(labels))
    if n_classes > _FEW_CLASSES:
        # Each threshold that is tried costs a logarithm for every class, so only those on a grid are.
        step = np.maximum(values.std(axis=0), 1e-6) / _STEPS_PER_SD
        gain, values = gain * _FEW_CLASSES / n_classes, np.round(values / step) * step
    model = DecisionTreeClassifier(
        criterion="entropy", max_leaf_nodes=max_boxes, min_impurity_decrease=gain, random_state=seed
    )
    # Folds are dealt within each class along the rows' content, so that the order of rows plays no part.
    ranks = np.lexsort((values.sum(axis=1), labels)).argsort()
    folds, to_fit = ranks % _FOLDS, ranks // _FOLDS % math.ceil(len(labels) / _MOST_ROWS_TO_FIT) == 0
    held_out = np.empty_like(labels)
    for fold in np.unique(folds):
        test, train = folds == fold, to_fit & (folds != fold)
        held_out[test] = model.fit(values[train], labels[train]).predict(values[test])
    model.fit(values[to_fit], labels[to_fit])
    return list(_boxes(model.tree_, model.classes_, 0, {})), held_out


def _boxes(tree: Any, classes: np.ndarray, node: int, bounds: dict[int, tuple[float, float]]) -> Iterator[Box]:
    whole = Box(bounds, int(classes[tree.value[node, 0].argmax()]))
    if tree.children_left[node] < 0:
        yield whole
        return
    column, threshold = int(tree.feature[node]), float(tree.threshold[node])
    low, high = bounds.get(column, (-np.inf, np.inf))
    parts = [
        *_boxes(tree, classes, tree.children_left[node], bounds | {column: (low, threshold)}),
        *_boxes(tree, classes, tree.children_right[node], bounds | {column: (threshold, high)}),
    ]
    # A threshold with one class on both sides says nothing.
    yield from parts if len({part.label for part in parts}) > 1 else [whole]
