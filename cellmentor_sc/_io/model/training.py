"""From a labelled AnnData to a fitted model: the cells to learn from, their marker genes, and the fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike
from scipy import sparse

from ..._arguments import whole_number
from ..._messages import inform, quoted
from ..._nmf.classes import FEWEST_TO_HOLD_OUT, N_FOLDS, Classes, assign_folds
from ..._nmf.markers import GeneSums, contrast_markers, median_candidates, median_markers
from ..._nmf.normalisation import log_normalise
from ..._nmf.settings import Settings
from ..._runtime import threads
from ..._transfer.model import Reference
from ..._transfer.train import Fit, fit_model
from ..labels import Labels, read_batches, read_labels
from ..matrix.blocks import stack
from ..matrix.cells import Cells
from ..matrix.sample import Sample, masked_genes, named_genes
from .format import NamedModel, named

MAX_CELLS = 20_000
_FEWEST_GENES = 5


@dataclass(frozen=True)
class ReferenceColumns:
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


def read_reference_columns(adata: AnnData, label_key: str, batch_key: str | None) -> ReferenceColumns:
    """Read and check the columns of `obs`, before any long work."""
    labels = _two_or_more(read_labels(adata, label_key), f"`obs[{label_key!r}]` names")
    if isinstance(batch_key, str) and batch_key == label_key:
        raise ValueError(f"`batch_key` and `label_key` are both {label_key!r}. Pass the donor or study as `batch_key`.")
    one_batch = Labels(np.array([""], dtype=object), np.zeros(adata.n_obs, dtype=np.int64))
    return ReferenceColumns(labels, one_batch if batch_key is None else read_batches(adata, batch_key))


def training_cells(sample: Sample, columns: ReferenceColumns, max_cells: int | None) -> Training:
    """Take at most `max_cells` labelled cells, equally many of each type as far as it has them."""
    has_counts = np.zeros(len(columns.labels.codes), dtype=bool)
    has_counts[sample.rows] = True
    labels = _two_or_more(columns.labels.only(has_counts), "Among the cells that have any counts, there is")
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
        inform(
            f"Learning from a sample of {kept.sum():,} of the {n_labelled:,} labelled cells: "
            f"{classes.sizes.max():,} of each common type{rare}. `max_cells=None` uses them all."
        )
    if len(tiny := labels.names[classes.sizes < FEWEST_TO_HOLD_OUT]):
        inform(f"These types have only one or two cells, too few to learn well: {quoted(tiny, 20)}.")
    in_use, batch_codes = np.unique(columns.batches.codes[sample.rows], return_inverse=True)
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


@dataclass(frozen=True)
class Learned:
    """A fit, the rows that it learned from, and all cells on its genes."""

    model: NamedModel
    fit: Fit
    training: Training
    rows: np.ndarray
    cells: Cells


def learn(
    adata: AnnData,
    sample: Sample,
    columns: ReferenceColumns,
    settings: Settings,
    rng: np.random.Generator,
    *,
    mask_var: str | ArrayLike | None,
    include: str | Sequence[str],
    max_cells: int | None,
    n_jobs: int | None,
) -> Learned:
    """Choose the genes, read them into memory, and fit."""
    included = named_genes(sample.cells, include)
    masked = None if mask_var is None else masked_genes(adata, sample.cells, mask_var)
    training = training_cells(sample, columns, max_cells)
    markers = find_markers(training, settings.markers, n_jobs)
    genes = included | (markers.any(axis=0) if masked is None else masked)
    if genes.sum() < _FEWEST_GENES:
        advice = "Check the labels, or pass genes by `mask_var=`." if masked is None else "Widen `mask_var`."
        raise ValueError(f"There are only {genes.sum()} genes to learn from, and it takes {_FEWEST_GENES}. {advice}")

    linear = training.sample.read(genes, n_jobs)
    seen = linear.getnnz(axis=1) > 0
    classes = training.classes.subset(seen)
    if not classes.sizes.all():
        raise ValueError(
            f"No cell of {quoted(training.names[classes.sizes == 0])} has a count on the {genes.sum():,} genes in use. "
            "Add markers by `include=`, or take those labels off."
        )
    reference = Reference(
        linear[seen], classes, training.batches.subset(seen), training.folds[seen], np.ones(seen.sum())
    )
    # A marker that was found only with a fold's help must not be used to test on that fold.
    allowed = (markers | ~markers.any(axis=0) | included)[:, genes]
    with threads(n_jobs) as pool:
        fit = fit_model(reference, allowed, settings, rng, pool)
    cells = sample.cells.on_genes(genes)
    model = named(fit.model, cells.genes, training.names, writes_embedding=settings.lda_embedding)
    return Learned(model, fit, training, training.sample.rows[seen], cells)
