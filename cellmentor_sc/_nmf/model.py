"""A fitted model, and the same model for a query that lacks some of its genes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._runtime import Threads
from .calibration import thinned
from .classes import Classes
from .classifier import Classifier, fit_classifier
from .discriminant import View, fit_discriminant, fit_view
from .folds import held_out_usage
from .nnls import Projector
from .preparation import Preparation

_MOST_THINNED = 1000


@dataclass(frozen=True)
class Reference:
    """Labelled cells, as linear values on the model's genes, in a shuffled order."""

    linear: sparse.csr_matrix
    classes: Classes
    batches: Classes
    folds: np.ndarray
    trust: np.ndarray

    def subset(self, cells: np.ndarray) -> Reference:
        classes, batches = self.classes.subset(cells), self.batches.subset(cells)
        return Reference(self.linear[cells], classes, batches, self.folds[cells], self.trust[cells])

    @property
    def n_genes(self) -> np.ndarray:
        """The number of genes detected in each cell."""
        return np.diff(self.linear.indptr)


@dataclass(frozen=True)
class Model:
    """All that a projection needs."""

    preparation: Preparation
    basis: np.ndarray
    fold_bases: np.ndarray
    anchors: Reference
    classifier: Classifier
    view: View

    def on_genes(self, measured: np.ndarray, pool: Threads) -> Model:
        """Train the classifier and the view again, on the anchors as they look through the measured genes."""
        if measured.all():
            return self
        whole = self.anchors
        anchors = Reference(whole.linear[:, measured], whole.classes, whole.batches, whole.folds, whole.trust)
        preparation = self.preparation.on_genes(measured, whole.linear)
        basis, bases = self.basis[measured], self.fold_bases[:, measured]
        usage = held_out_usage(preparation(anchors.linear), anchors.folds, basis, bases, pool)
        classifier, view = train_on_usage(anchors, usage, preparation, basis, bases, pool)
        # Query and reference must share one space, whatever genes each has.
        target = self.view(
            held_out_usage(self.preparation(whole.linear), whole.folds, self.basis, self.fold_bases, pool)
        )
        return Model(preparation, basis, bases, anchors, classifier, view.aligned_to(usage, target))


def train_on_usage(
    reference: Reference,
    usage: np.ndarray,
    preparation: Preparation,
    basis: np.ndarray,
    bases: np.ndarray,
    pool: Threads,
) -> tuple[Classifier, View]:
    """Fit the classifier and the view to the reference's out-of-fold usage."""
    gram = Projector(basis).gram
    discriminant = fit_discriminant(
        usage, np.sqrt(gram.diagonal()), reference.classes, reference.batches, reference.trust
    )
    classifier, _ = fit_classifier(usage, reference.n_genes, reference.classes, discriminant)

    few = reference.subset(reference.classes.first(_MOST_THINNED))
    shallow = thinned(few.linear, np.random.default_rng(0))
    shallow_usage = held_out_usage(preparation(shallow), few.folds, basis, bases, pool)
    classifier = classifier.with_depth(shallow_usage, np.diff(shallow.indptr), few.classes.codes, few.trust)
    return classifier, fit_view(usage, gram, reference.classes, discriminant)
