"""The cells that a fit learns from, and their marker genes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from anndata import AnnData
from scipy import sparse

from .._io.blocks import stack
from .._io.labels import Labels, read_batches, read_labels
from .._io.reference import Sample
from .._messages import logger, quoted
from .._nmf.classes import Classes
from .._nmf.folds import FEWEST_TO_HOLD_OUT, N_FOLDS, assign_folds
from .._nmf.markers import GeneSums, contrast_markers, median_candidates, median_markers
from .._nmf.preparation import log_normalise
from .._runtime import threads
from ._settings import whole_number

MAX_CELLS = 20_000


@dataclass(frozen=True)
class Annotations:
    """The type and the batch of every cell."""

    labels: Labels
    batches: Labels


@dataclass(frozen=True)
class Training:
    """A class-stratified sample of the labelled cells."""

    sample: Sample
    names: np.ndarray
    classes: Classes
    batches: Classes
    folds: np.ndarray
    n_labelled: int


def read_annotations(adata: AnnData, label_key: str, batch_key: str | None) -> Annotations:
    """Read and check the columns of `obs`, before any long work."""
    labels = _two_or_more(read_labels(adata, label_key), f"`obs[{label_key!r}]` names")
    if isinstance(batch_key, str) and batch_key == label_key:
        raise ValueError(f"`batch_key` and `label_key` are both {label_key!r}. Pass the donor or study as `batch_key`.")
    one_batch = Labels(np.array([""], dtype=object), np.zeros(adata.n_obs, dtype=np.int64))
    return Annotations(labels, one_batch if batch_key is None else read_batches(adata, batch_key))


def training_cells(sample: Sample, annotations: Annotations, max_cells: int | None) -> Training:
    """Take at most `max_cells` labelled cells, equally many of each type as far as it has them."""
    has_counts = np.zeros(len(annotations.labels.codes), dtype=bool)
    has_counts[sample.rows] = True
    labels = _two_or_more(annotations.labels.only(has_counts), "Among the cells that have any counts, there is")
    sample = sample.subset(labels.codes[sample.rows] >= 0)
    classes = Classes(labels.codes[sample.rows], len(labels.names))
    n_labelled = len(sample.rows)
    if max_cells is not None and whole_number("max_cells", max_cells) < min(
        n_labelled, FEWEST_TO_HOLD_OUT * classes.count
    ):
        raise ValueError(
            f"`max_cells={max_cells}` is too few for {classes.count} types. "
            f"Pass at least {FEWEST_TO_HOLD_OUT * classes.count}, or None for every cell."
        )
    if max_cells is not None and n_labelled > max_cells:
        kept = classes.first(max_cells)
        whole = labels.names[classes.subset(kept).sizes == classes.sizes]
        sample, classes = sample.subset(kept), classes.subset(kept)
        rare = f", and every cell of {quoted(whole)}" if len(whole) else ""
        logger.warning(
            f"Learning from a sample of {kept.sum():,} of the {n_labelled:,} labelled cells: "
            f"{classes.sizes.max():,} of each common type{rare}. `max_cells=None` uses them all."
        )
    if len(tiny := labels.names[classes.sizes < FEWEST_TO_HOLD_OUT]):
        logger.warning(f"These types have only one or two cells, too few to learn well: {quoted(tiny, 20)}.")
    in_use, batch_codes = np.unique(annotations.batches.codes[sample.rows], return_inverse=True)
    return Training(sample, labels.names, classes, Classes(batch_codes, len(in_use)), assign_folds(classes), n_labelled)


def find_markers(training: Training, method: Literal["contrast", "median"], n_jobs: int | None) -> np.ndarray:
    """Return folds x genes: the markers that are found without each fold. Median markers use every cell."""
    sample = training.sample
    sums = GeneSums(len(sample.cells.genes), training.classes, training.folds, training.batches)
    for logs, places in sample.map(log_normalise, n_jobs):
        sums.add(logs, places)
    if method == "contrast":
        with threads(n_jobs) as pool:
            return contrast_markers(sums, pool)

    markers = median_candidates(sums)
    if markers.any():
        parts, places = zip(*sample.map(partial(_logs_of, markers), n_jobs), strict=True)
        markers[markers] = median_markers(stack(parts), training.classes.subset(np.concatenate(places)))
    return np.tile(markers, (N_FOLDS, 1))


def _logs_of(genes: np.ndarray, linear: sparse.csr_matrix) -> sparse.csr_matrix:
    return log_normalise(linear)[:, genes]


def _two_or_more(labels: Labels, subject: str) -> Labels:
    if len(labels.names) < 2:
        found = f"one type, {quoted(labels.names)}" if len(labels.names) else "no type"
        raise ValueError(f"{subject} {found}. It takes at least two to learn what tells them apart.")
    return labels
