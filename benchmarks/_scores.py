"""What a method is given, what it answers, and how that answer is scored."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
import scanpy as sc
from anndata import AnnData
from sklearn.metrics import adjusted_rand_score, f1_score, normalized_mutual_info_score, roc_auc_score

Scores: TypeAlias = Iterator[tuple[str, float]]

TITLES = {
    "open_set_f1": "Open-set F1 of the labels",
    "macro_f1": "Macro-F1 of the best match",
    "accuracy": "Accuracy of the best match",
    "ari": "ARI of the clusters",
    "nmi": "NMI of the same clusters",
    "focus_f1": "F1 of the label of the type in focus",
    "focus_cluster_f1": "F1 of the best cluster for the type in focus",
    "calibration_error": "Expected calibration error of the confidence",
    "known_called_unknown": "Share called Unknown, of the types that the reference has",
    "novel_called_unknown": "Share called Unknown, of the types that the reference lacks",
    "novelty_auroc": "AUROC of the novelty, for the types that the reference lacks",
}
ZERO_IF_REFUSED = ("open_set_f1", "macro_f1", "accuracy", "ari", "nmi")

UNKNOWN = "Unknown"
RESOLUTIONS = (0.1, 0.2, 0.3, 0.4, 0.5)
CONFIDENCE_BINS = 10
FEWEST_NOVEL_CELLS = 15


@dataclass(frozen=True)
class Task:
    """A labelled reference, a query, the query's true types, and perhaps one type to be scored on its own."""

    reference: AnnData
    query: AnnData
    truth: np.ndarray
    focus: str | None = None

    @classmethod
    def hiding_labels(cls, reference: AnnData, query: AnnData, focus: str | None = None) -> Self:
        """Take the labels out of the query, so that no method can see them."""
        return cls(reference, query, query.obs.pop("cell_type").to_numpy(dtype=str), focus)

    def with_wrong_labels(self, share: float) -> Self:
        """Give some reference cells another type's label, at random."""
        reference, rng = self.reference.copy(), np.random.default_rng(0)
        types = reference.obs["cell_type"].cat
        codes, n_types = types.codes.to_numpy(dtype=int), len(types.categories)
        wrong = rng.choice(len(codes), round(share * len(codes)), replace=False)
        codes[wrong] += rng.integers(1, n_types, len(wrong))
        reference.obs["cell_type"] = pd.Categorical.from_codes(codes % n_types, types.categories)
        return replace(self, reference=reference)

    @property
    def is_known(self) -> np.ndarray:
        """Mark the query cells whose type the reference has."""
        return np.isin(self.truth, self.reference.obs["cell_type"].to_numpy(dtype=str))

    @property
    def has_novel_cells(self) -> bool:
        return (~self.is_known).sum() >= FEWEST_NOVEL_CELLS


@dataclass(frozen=True)
class Answer:
    """What a method says of each query cell. Most peers give only some parts.

    `labels` are the best matches with "Unknown" among them. A method that never says so leaves them out.
    """

    embedding: np.ndarray | None = None
    best_match: np.ndarray | None = None
    labels: np.ndarray | None = None
    confidence: np.ndarray | None = None
    novelty: np.ndarray | None = None
    refused: bool = False


def score(answer: Answer, task: Task) -> Scores:
    """Yield each score of `TITLES` that applies."""
    is_known = task.is_known
    if answer.refused:
        yield from ((name, 0.0) for name in ZERO_IF_REFUSED)
    if answer.embedding is not None:
        yield from _cluster_scores(answer.embedding, task)
    if answer.best_match is not None:
        yield from _best_match_scores(answer.best_match, task)
        yield from _open_set_scores(answer.best_match if answer.labels is None else answer.labels, task)
    if answer.confidence is not None:
        is_right = answer.best_match == task.truth
        yield "calibration_error", calibration_error(answer.confidence[is_known], is_right[is_known])
    if answer.novelty is not None and task.has_novel_cells:
        yield "novelty_auroc", roc_auc_score(~is_known, np.nan_to_num(answer.novelty))


def best_clusters(embedding: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Run Leiden on exact neighbours at each of the paper's resolutions, and keep the clusters of highest ARI."""
    points = AnnData(embedding.astype(np.float32))
    sc.pp.neighbors(points, n_pcs=0, transformer="sklearn")

    def leiden(resolution: float) -> np.ndarray:
        sc.tl.leiden(points, resolution=resolution, flavor="igraph", n_iterations=2, directed=False)
        return points.obs["leiden"].to_numpy(dtype=str)

    return max(map(leiden, RESOLUTIONS), key=lambda clusters: adjusted_rand_score(truth, clusters))


def calibration_error(confidence: np.ndarray, is_right: np.ndarray) -> float:
    """Return the difference between confidence and accuracy in bins of equal width, weighted by their cells."""
    bins = pd.cut(confidence, np.linspace(0, 1, CONFIDENCE_BINS + 1), labels=False, include_lowest=True)
    return float(np.abs(np.bincount(bins, weights=confidence - is_right)).sum() / len(confidence))


def _cluster_scores(embedding: np.ndarray, task: Task) -> Scores:
    clusters = best_clusters(embedding, task.truth)
    yield "ari", adjusted_rand_score(task.truth, clusters)
    yield "nmi", normalized_mutual_info_score(task.truth, clusters)
    if task.focus is not None:
        yield "focus_cluster_f1", max(f1_score(task.truth == task.focus, clusters == name) for name in set(clusters))


def _best_match_scores(labels: np.ndarray, task: Task) -> Scores:
    """Score the cells that could have been labelled rightly."""
    truth, labels = task.truth[task.is_known], labels[task.is_known]
    yield "accuracy", np.mean(labels == truth)
    yield "macro_f1", f1_score(truth, labels, labels=np.unique(truth), average="macro")
    if task.focus is not None and task.focus in truth:
        yield "focus_f1", f1_score(truth == task.focus, labels == task.focus)


def _open_set_scores(labels: np.ndarray, task: Task) -> Scores:
    """Score all cells. For a type that the reference lacks, "Unknown" is the right label."""
    is_known, is_unknown = task.is_known, labels == UNKNOWN
    right = np.where(is_known, task.truth, UNKNOWN)
    yield "open_set_f1", f1_score(right, labels, labels=np.unique(right), average="macro")
    yield "known_called_unknown", is_unknown[is_known].mean()
    if task.has_novel_cells:
        yield "novel_called_unknown", is_unknown[~is_known].mean()
