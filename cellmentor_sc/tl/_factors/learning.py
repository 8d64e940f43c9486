"""From a labelled AnnData to a fitted model, for the fit and for the audit alike."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from ..._io.cells import Cells
from ..._io.model_format import NamedModel, named
from ..._io.reference import Sample, masked_genes, named_genes
from ..._messages import quoted
from ..._nmf.fit import Fit, fit_model
from ..._nmf.model import Reference
from ..._nmf.settings import Settings
from ..._runtime import threads
from ...pp._training import Annotations, Training, find_markers, training_cells

_FEWEST_GENES = 5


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
    annotations: Annotations,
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
    training = training_cells(sample, annotations, max_cells)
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
    model = named(fit.model, cells.genes, training.names, writes_view=settings.discriminant_view)
    return Learned(model, fit, training, training.sample.rows[seen], cells)
